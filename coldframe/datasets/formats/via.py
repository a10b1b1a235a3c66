"""The VGG Image Annotator, versions 1 and 2: exports as JSON or CSV, and saved projects."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from coldframe.datasets import Dataset, Source, register_dataset_format, shapes
from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.notes import some_of
from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.class_fields import choice_note, ranked_fields
from coldframe.datasets.parsing.csv_columns import CLASS_HEADERS, plain, rows
from coldframe.datasets.parsing.json_files import Json, embedded_bytes, files_of, mapping, mappings
from coldframe.datasets.splits import split_among, split_named
from coldframe.errors import DataError
from coldframe.records.documents import parse_json

ONLY_CLASS = "object"

_HEADER = re.compile(r'([,;\t|]) *"?region[_ ]?shape[_ ]?attributes\b', re.IGNORECASE)
_FLAGS = {"difficult": "difficult", "iscrowd": "is_crowd"}


class _Region(NamedTuple):
    image: LabelledImage
    place: str
    shape: shapes.Shape
    attributes: dict[str, list[str]]
    """The values of each that is set. A checkbox may have several."""


def is_via_table(source: Source, path: Path) -> bool:
    return bool(_HEADER.search(source.head(path, 2**12)))


def find(source: Source) -> list[Path]:
    return files_of(source, "via") + [p for p in source.files(".csv") if is_via_table(source, p)]


def read(source: Source, paths: list[Path]) -> Dataset:
    source.note_unread("JSON files not read as VIA's", paths, ".json")
    images: list[LabelledImage] = []
    regions: list[_Region] = []
    seen: set[tuple[Path, str]] = set()
    in_json: set[tuple[Path, str]] = set()
    files = [(path, *_entries(source, path)) for path in paths]
    # A project and its export often lie side by side. The project says more.
    for path, entries, options in sorted(files, key=lambda file: not file[2]):
        content = (path.parent, ascii([entry for _, entry in entries]))
        names = {(path.parent, str(entry.get("filename"))) for _, entry in entries}
        is_table = path.suffix.lower() == ".csv"
        if content in seen or (is_table and names <= in_json):
            source.note("Files left out as copies of another", path)
            continue
        seen.add(content)
        in_json |= set() if is_table else names
        for place, entry in entries:
            images.append(_image(source, path, place, entry))
            regions += _regions(source, images[-1], place, entry, options)
    field = _class_field(source, regions)
    for image, place, shape, attributes in regions:
        where = f"{image.file}{place}"
        classes = attributes.get(field, []) if field else [ONLY_CLASS]
        if not classes:
            raise DataError(f'{where}: has no "{field}", which is the class. Set it in VIA.')
        if len(classes) > 1:
            source.note(shapes.SEVERAL_NOTE, image.file, place)
        flags = {_FLAGS[f]: values.flag(attributes.get(f, [0])[0], where, f) for f in _FLAGS}
        image.boxes += [shape.box(name, place, **flags) for name in classes]
    return box_dataset(source, images)


def _entries(source: Source, path: Path) -> tuple[list[tuple[str, Json]], Json]:
    """Each image's place and entry, and a project's definitions of the region attributes."""
    text, where = source.read_text(path), str(path)
    if path.suffix.lower() == ".csv":
        return _table_entries(text, path), {}
    document = parse_json(text, path)
    document = dict(enumerate(document)) if isinstance(document, list) else document
    document = mapping(document, where, "its content")
    defined = mapping(document.get("_via_attributes"), where, "_via_attributes").get("region")
    listed = mapping(document.get("_via_img_metadata", document), where, "_via_img_metadata")
    entries = [(f", {key}", mapping(entry, where, str(key))) for key, entry in listed.items()]
    return entries, mapping(defined, where, "region")


def _table_entries(text: str, path: Path) -> list[tuple[str, Json]]:
    """A row is a region, and its cells hold JSON."""
    found = _HEADER.search(text)
    header: list[str] = []
    entries: dict[str, tuple[str, Json]] = {}
    name = ""
    for line, cells in rows(text, found[1] if found else ",", path):
        if "regionshapeattributes" in map(plain, cells):
            header = [*map(plain, cells)]
        elif header:
            row = dict(zip(header, cells, strict=False))
            file, shape, attributes = (
                _cell(row.get(plain(key)), f"{path}:{line}", key)
                for key in ("file_attributes", "region_shape_attributes", "region_attributes")
            )
            name = row.get("filename") or name
            _, entry = entries.setdefault(name, (f":{line}", {"filename": name, "regions": []}))
            entry["file_attributes"] = entry.get("file_attributes") or file
            if shape or attributes:
                entry["regions"] += [{"shape_attributes": shape, "region_attributes": attributes}]
    return list(entries.values())


def _cell(text: str | None, where: str, column: str) -> Json:
    try:
        return mapping(parse_json(text or "{}", where), where, column)
    except DataError as error:
        raise DataError(f"{where}: {column} is not a JSON object. Export it again.") from error


def _image(source: Source, path: Path, place: str, entry: Json) -> LabelledImage:
    where = f"{path}{place}"
    name = values.text(entry.get("filename"), where, "filename")
    attributes = mapping(entry.get("file_attributes") or None, where, "file_attributes")
    split = split_among(attributes) or split_named(source.relative(path))
    image = LabelledImage([name], path, split=split)
    beside = path.parent / re.split(r"[\\/]", name)[-1]
    if entry.get("base64_img_data") and not (source.images or source.has(beside)):
        source.notes.count("Images taken from inside their annotation file", name)
        image.embedded = functools.partial(embedded_bytes, entry["base64_img_data"], where)
        image.path = beside
    return image


def _regions(
    source: Source, image: LabelledImage, image_place: str, entry: Json, defined: Json
) -> Iterator[_Region]:
    written = entry.get("regions")
    written = list(written.values()) if isinstance(written, dict) else written  # Version 1.
    for index, region in enumerate(mappings(written, f"{image.file}{image_place}", "regions")):
        place = f"{image_place}, regions[{index}]"
        where = f"{image.file}{place}"
        drawn = mapping(region.get("shape_attributes"), where, "shape_attributes")
        kind = values.text(drawn.get("name"), where, "the shape's name")
        if shape := _shape(drawn, kind, where):
            given = mapping(region.get("region_attributes") or None, where, "region_attributes")
            attributes = {k: _values(v, defined.get(k), where, k) for k, v in given.items()}
            yield _Region(image, place, shape, {k: v for k, v in attributes.items() if v})
        else:
            source.note(shapes.BOXLESS_NOTE.format(kind), image.file, place)


def _values(value: object, definition: object, where: str, key: str) -> list[str]:
    """An option is stored by its id. Where that is a number, a project has its description."""
    chosen = [id for id, is_on in value.items() if is_on] if isinstance(value, dict) else [value]
    ids = [str(id).strip() for id in chosen if id is not None]
    options = definition.get("options") if isinstance(definition, dict) else None
    described = options if isinstance(options, dict) else {}
    return [values.text((id.isdigit() and described.get(id)) or id, where, key) for id in ids if id]


def _shape(drawn: Json, kind: str, where: str) -> shapes.Shape | None:
    def numbers(*keys: str) -> list[float]:
        return [values.number(drawn.get(key), where, key) for key in keys]

    if kind == "rect":
        x, y, width, height = numbers("x", "y", "width", "height")
        return shapes.Shape((x, y, x + width, y + height))
    if kind == "circle":
        return shapes.ellipse(*numbers("cx", "cy", "r", "r"))
    if kind == "ellipse":
        return shapes.ellipse(*numbers("cx", "cy", "rx", "ry", *{"theta"}.intersection(drawn)))
    if kind in ("polygon", "polyline"):
        xs, ys = drawn.get("all_points_x"), drawn.get("all_points_y")
        if not (isinstance(xs, list) and isinstance(ys, list) and len(xs) == len(ys)):
            raise DataError(f"{where}: all_points_x and all_points_y must be lists of one length.")
        points = shapes.outline(list(zip(xs, ys, strict=True)), where)
        is_closed = kind == "polygon" or (len(xs) > 3 and points[:2] == points[-2:])
        return shapes.polygon(points) if is_closed else None
    return None


def _class_field(source: Source, regions: list[_Region]) -> str | None:
    """VIA has no classes, only attributes that the user names."""
    fields: dict[str, Counter[str]] = defaultdict(Counter)
    for region in regions:
        for key in region.attributes.keys() - set(_FLAGS):
            fields[key].update(region.attributes[key])
    if not fields:
        source.notes.add(f'No region has an attribute, so all are of the class "{ONLY_CLASS}".')
        return None
    best, *others = ranked_fields(dict(sorted(fields.items())))
    if others and plain(best) not in CLASS_HEADERS:
        raise DataError(
            f"{regions[0].image.file}: the class could be any of the attributes "
            f'{some_of([best, *others])}. Rename the right one to "class".'
        )
    if others or plain(best) not in CLASS_HEADERS:
        source.notes.add(choice_note("attribute", best, others))
    return best


register_dataset_format("via", find, read, priority=-70)
