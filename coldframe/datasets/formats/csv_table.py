"""CSV with one box a row, read by its header. Open Images is one such layout."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from coldframe.datasets import Dataset, Source, register_dataset_format, shapes
from coldframe.datasets.annotations import Box, LabelledImage, around
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.formats.via import is_via_table
from coldframe.datasets.parsing import csv_columns, values
from coldframe.datasets.parsing.class_columns import find_class_columns
from coldframe.datasets.parsing.class_fields import choice_note, class_and_id
from coldframe.datasets.parsing.csv_columns import Columns, find_columns, plain, rows
from coldframe.datasets.parsing.foreign import foreign_error
from coldframe.datasets.splits import split_named, split_stated
from coldframe.errors import DataError
from coldframe.records.cells import as_written
from coldframe.records.documents import shown
from coldframe.records.label_entries import whole_number

_SUFFIXES = (".csv", ".tsv")
_HEAD = 2**16

_Cells = dict[str, str]
"""A row's cells by their meaning."""
_Line = tuple[int, _Cells]


def find(source: Source) -> list[Path]:
    paths = source.files(*_SUFFIXES)
    if source.is_file and paths:
        return [
            path for path in paths if not (is_via_table(source, path) or _has_classes(source, path))
        ]
    paths = source.files(".txt") if source.is_file else paths
    return [path for path in paths if find_columns(source.head(path).replace("\r", "\n"), path)]


def _has_classes(source: Source, path: Path) -> bool:
    """Only those of whole images. Where boxes are asked for, `read` says what it lacks."""
    head = source.head(path).replace("\r", "\n")
    columns = find_class_columns(head, path, is_wanted=source.task == "classes")
    return source.task != "boxes" and bool(columns)


def read(source: Source, paths: list[Path]) -> Dataset:
    source.note_unread("CSV files not read as boxes", paths, *_SUFFIXES)
    tables = {path: _columns(source, path) for path in paths}
    declared = _choose_classes(source, tables)
    images = [image for path in paths for image in _images(source, path, tables[path])]
    ids = {name: whole_number(name) for name in {b.name for image in images for b in image.boxes}}
    # A column of numbers holds ids, which results should go out under.
    categories = declared if None in ids.values() else [(id, name) for name, id in ids.items()]
    return box_dataset(source, images, categories)


def _choose_classes(source: Source, tables: dict[Path, Columns]) -> list[tuple[int | None, str]]:
    """Sets the class column of tables that have several. Gives the ids written beside names."""
    by_headers = defaultdict(list)
    for path, columns in tables.items():
        if len(columns.classes) > 1:
            by_headers[tuple(sorted(columns.classes))].append(path)
    categories: list[tuple[int | None, str]] = []
    for headers, paths in by_headers.items():
        seen: Counter[tuple[str, ...]] = Counter()
        for path in paths:
            body = _body(source.read_text(path), tables[path], path, tables[path].classes)
            seen.update(tuple(cells[header] for header in headers) for _, cells in body)
        name, id = class_and_id(headers, seen)
        for path in paths:
            tables[path].index["class"] = tables[path].classes[name]
        first = tables[paths[0]]
        written = {header: first.header[column] for header, column in first.classes.items()}
        others = [written[header] for header in headers if header not in (name, id)]
        source.notes.add(choice_note("column", written[name], others))
        if id:
            source.notes.add(f'Class ids were read from the column "{written[id]}".')
            pairs = {(row[headers.index(id)], row[headers.index(name)]) for row in seen}
            categories += [(whole_number(id), name) for id, name in pairs if id and name]
    return categories


def _images(source: Source, path: Path, columns: Columns) -> list[LabelledImage]:
    text = source.read_text(path)
    body = _body(text, columns, path, columns.index)
    decimal_commas = any(values.has_decimal_comma(row[m]) for _, row in body for m in columns.box)
    is_open_images = {"imageid", "labelname", "isgroupof"} <= set(map(plain, columns.header))
    images: dict[tuple[str, str], LabelledImage] = {}
    for line, cells in _filled(source, text, columns, path):
        name = values.text(as_written(cells["file"]), f"{path}:{line}", "the file name")
        split = split_stated(cells["split"])
        image = images.setdefault(
            (name, split or cells["split"].casefold()),
            LabelledImage([name], path, split=split, in_fractions=is_open_images),
        )
        size = cells.get("image_width"), cells.get("image_height")
        image.size = image.size or values.declared_size(*size)
        if cells["class"] or any(cells[meaning] for meaning in columns.box):
            image.boxes.append(_box(cells, columns, path, line, decimal_commas))
            if values.optional_number(cells.get("angle")):
                source.note(shapes.ANGLE_NOTE, path, f":{line}")
    file_split = split_named(source.relative(path))
    for image in images.values():
        image.split = image.split or file_split
    return list(images.values())


def _filled(source: Source, text: str, columns: Columns, path: Path) -> Iterator[_Line]:
    """Each row with its image's name and split, though only one of its rows may have them."""
    splits: dict[str, str] = {}
    if "split" in columns.index:
        name = ""
        for _, cells in _body(text, columns, path, columns.index):
            name = cells["file"] or name
            if cells["split"]:
                splits.setdefault(name, cells["split"])
    name = ""
    for line, cells in _body(text, columns, path, columns.index):
        if name and not cells["file"] and all(cells[meaning] for meaning in columns.box):
            source.note("Rows without a file name, given to the image above them", path, f":{line}")
        else:
            name = cells["file"]
        splits[name] = cells.get("split") or splits.get(name, "")
        yield line, cells | {"file": name, "split": splits[name]}


def _columns(source: Source, path: Path) -> Columns:
    text = source.read_text(path)
    columns = find_columns(text[:_HEAD], path)
    if columns is None:
        first_line = text[:_HEAD].strip().partition("\n")[0]
        raise foreign_error(source, [path]) or DataError(
            f"{path}:1: no header names the file, the class and the box; the file starts with "
            f"{shown(first_line)}. Name the columns filename, class, xmin, ymin, xmax and ymax."
        )
    header = [plain(cell) for cell in columns.header]
    for column in columns.index.values():
        if header and header.count(header[column]) > 1:
            raise DataError(
                f"{path}:{columns.header_line}: two columns are named "
                f"{shown(columns.header[column])}. Rename or remove one."
            )
    if not header:
        source.notes.add("A CSV without a header was read as file, xmin, ymin, xmax, ymax, class.")
    if columns.box == csv_columns.UNSTATED:
        source.notes.add(
            "x and y were read as a box's top left corner. If they are its centre, name the "
            "columns x_center and y_center."
        )
    return columns


def _body(text: str, columns: Columns, path: Path, wanted: dict[str, int]) -> Iterator[_Line]:
    width = len(columns.header) or len(columns.index)
    box = [columns.index[meaning] for meaning in columns.box]
    for line, cells in rows(text, columns.delimiter, path):
        cells += [""] * (width - len(cells))
        by_meaning = {meaning: cells[column] for meaning, column in wanted.items()}
        is_comment = cells[0].startswith("#") and not all(cells[column] for column in box)
        # Joined files repeat the header.
        if line <= columns.header_line or cells == columns.header or is_comment:
            continue
        if any(cells[width:]) or "\n" in "".join(by_meaning.values()):
            raise DataError(
                f"{path}:{line}: does not fit the {width} columns. Close any open quote, and "
                f'quote values that hold "{columns.delimiter}".'
            )
        yield line, by_meaning


def _box(cells: _Cells, columns: Columns, path: Path, line: int, decimal_commas: bool) -> Box:
    where = f"{path}:{line}"
    a, b, c, d = (
        values.number(cells[meaning], where, meaning, decimal_commas=decimal_commas)
        for meaning in columns.box
    )
    if columns.box == csv_columns.CORNERS:
        corners = (a, b, c, d)
    elif columns.box == csv_columns.CENTRED:
        corners = around(a, b, c, d)
    else:
        corners = (a, b, a + c, b + d)
    name = values.text(as_written(cells["class"]), where, "the class")
    # A dataframe writes the id 3 as 3.0 once any cell of the column is empty.
    name = name.removesuffix(".0") if whole_number(name) is not None else name
    return shapes.rectangle(corners, shapes.stored_angle(cells.get("rotation"))).box(
        name,
        f":{line}",
        is_crowd=values.flag(cells.get("crowd"), where, "the crowd flag"),
        difficult=values.flag(cells.get("difficult"), where, "difficult"),
        score=values.optional_number(cells.get("score", "").replace(",", ".").rstrip("%")),
    )


register_dataset_format("csv", find, read, priority=-40)
