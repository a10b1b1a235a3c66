"""Which of a table's columns, or of a region's attributes, names the class."""

from collections import Counter
from collections.abc import Mapping, Sequence

from coldframe.datasets.parsing.csv_columns import CLASS_HEADERS, VAGUE_CLASS_HEADERS, plain
from coldframe.records.label_entries import whole_number

_SHAPES = {
    *("rect", "rectangle", "rectanglelabels", "box", "bbox", "bndbox", "boundingbox"),
    *("polygon", "poly", "polyline", "ellipse", "circle", "point", "mask"),
}
_FEW_ROWS = 10


def ranked_fields(fields: Mapping[str, Counter[str]]) -> list[str]:
    """The likeliest first, given how often each field has each value. Usual headers lead."""

    def rank(field: str) -> tuple[bool, bool, bool, int]:
        counts, header = fields[field], plain(field)
        is_serial = len(counts) == counts.total() > _FEW_ROWS
        is_vague = header in VAGUE_CLASS_HEADERS
        return (
            header not in CLASS_HEADERS or not counts,
            is_vague and _are_shapes(counts),
            is_vague and varies and (len(counts) == 1 or is_serial),
            CLASS_HEADERS.index(header) if header in CLASS_HEADERS else 0,
        )

    vague = [counts for field, counts in fields.items() if plain(field) in VAGUE_CLASS_HEADERS]
    varies = any(1 < len(counts) < max(counts.total(), _FEW_ROWS + 1) for counts in vague)
    return sorted(fields, key=rank)


def class_and_id(headers: Sequence[str], rows: Counter[tuple[str, ...]]) -> tuple[str, str | None]:
    """The column of the classes, and the column of their ids if there is one."""
    fields: dict[str, Counter[str]] = {header: Counter() for header in headers}
    for row, count in rows.items():
        for header, value in zip(headers, row, strict=True):
            if value:
                fields[header][value] += count

    def agree(first: str, second: str) -> bool:
        pairs = {(row[headers.index(first)], row[headers.index(second)]) for row in rows}
        return len(set(filter(all, pairs))) == len(fields[first]) == len(fields[second])

    best, *others = ranked_fields(fields)
    numeric = [h for h in headers if fields[h] and None not in map(whole_number, fields[h])]
    if best in numeric:
        texts = (h for h in others if h not in numeric and not _are_shapes(fields[h]))
        names = next((header for header in texts if agree(best, header)), None)
        return (names, best) if names else (best, None)
    ids = (h for h in others if h in numeric and (h.endswith("id") or agree(best, h)))
    return best, next(ids, None)


def choice_note(kind: str, chosen: str, others: Sequence[str]) -> str:
    note = f'Classes were read from the {kind} "{chosen}".'
    choices = " or ".join(f'"{other}"' for other in others)
    return f'{note} To read {choices} instead, name it "class_name".' if others else note


def _are_shapes(values: Counter[str]) -> bool:
    return set(map(plain, values)) <= _SHAPES
