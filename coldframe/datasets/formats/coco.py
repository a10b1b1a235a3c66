"""COCO JSON, as COCO, Roboflow, Label Studio and CVAT lay it out."""

import contextlib
import functools
import re
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

from coldframe.datasets import Dataset, Source, register_dataset_format, shapes
from coldframe.datasets.annotations import Box, LabelledImage
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.notes import some_of
from coldframe.datasets.parsing import foreign, values
from coldframe.datasets.parsing.json_files import Json, tool_of
from coldframe.datasets.splits import split_named
from coldframe.errors import DataError
from coldframe.records import masks
from coldframe.records.documents import shown
from coldframe.records.label_entries import whole_number

_LISTS = re.compile(r'"(images|annotations)"\s*:\s*\[')
_OTHER_TASKS = ("person_keypoints", "captions", "panoptic", "stuff", "image_info")


def find(source: Source) -> list[Path]:
    paths = source.files(".json")
    if source.is_file:
        return [path for path in paths if not tool_of(source, path)]
    heads = ((path, source.head(path, 2**20).lstrip()) for path in paths)
    paths = [path for path, head in heads if head.startswith("{") and _LISTS.search(head)]
    paths = [path for path in paths if not tool_of(source, path)]
    return [path for path in paths if not path.name.startswith(_OTHER_TASKS)] or paths


def read(source: Source, paths: list[Path]) -> Dataset:
    source.note_unread("JSON files not read as COCO boxes", paths, ".json")
    images: list[LabelledImage] = []
    categories: list[tuple[int | None, str]] = []
    parents: dict[tuple[int | None, str], None] = {}
    for path in paths:
        with foreign.explained(source, path):
            file, used = CocoFile(source, path), set()
        for entry, where, image, category in file.annotations():
            used.add(category)
            if shape := shape_of(entry, where):
                image.boxes.append(file.box(entry, where, shape, file.names[category]))
            else:
                source.note("Annotations left out for having no box or polygon", where)
        images += file.images.values()
        if "0" in file.names and "0" not in used and _is_parent(file.names["0"], file):
            parents[0, file.names.pop("0")] = None
        categories += [(whole_number(id), name) for id, name in file.names.items()]
    for _, name in (parent for parent in parents if parent not in categories):
        source.notes.add(f'Left out category 0, "{name}": it is an unused parent of the others.')
    return box_dataset(source, images, categories)


class CocoFile:
    """What boxes, keypoints and camera traps have in common: `names` and `images` by their id."""

    def __init__(self, source: Source, path: Path) -> None:
        self.source, self.path, self.name = source, path, str(path)
        self._document = source.read_json(path, pack_masks)
        self.names: dict[str, str] = {}
        for entry, where in self.entries("categories"):
            id, name = id_of(entry, "id", where), values.text(entry.get("name"), where, "name")
            _check_same(self.names.setdefault(id, name), name, id, where)

    @functools.cached_property
    def images(self) -> dict[str, LabelledImage]:
        images: dict[str, LabelledImage] = {}
        split = split_named(self.source.relative(self.path))
        for entry, where in self.entries("images"):
            id = id_of(entry, "id", where)
            name = values.text(file_name_of(entry), where, "file_name")
            size = values.declared_size(entry.get("width"), entry.get("height"))
            image = LabelledImage([name], self.path, split=split, size=size, source_id=id)
            _check_same(images.setdefault(id, image).names[0], name, id, where)
        return images

    def entries(self, key: str) -> Iterator[tuple[Json, str]]:
        """Each object in one of the file's lists, and where an error says that it is."""
        if not isinstance(self._document, dict) or not isinstance(self._document.get(key), list):
            raise DataError(
                f'{self.name}: has no list of "{key}". COCO annotations are an object with '
                '"images", "annotations" and "categories". Export the labels in that format.'
            )
        for index, entry in enumerate(self._document[key]):
            where = f"{self.name}, {key}[{index}]"
            if not isinstance(entry, dict):
                raise DataError(f"{where}: is {shown(entry)}. Write an object.")
            yield entry, where

    def annotations(self, strict: bool = False) -> Iterator[tuple[Json, str, LabelledImage, str]]:
        """Each one of a listed image, with where it is, that image, and the id of its category.

        With `strict`, those that are left out must have a known category too.
        """
        images = self.images
        for entry, where in self.entries("annotations"):
            image = images.get(id_of(entry, "image_id", where))
            category = self._category(entry, where) if image or strict else ""
            if image:
                yield entry, where, image, category
            else:
                self.source.note("Annotations left out for naming no listed image", where)

    def _category(self, entry: Json, where: str) -> str:
        if entry.get("category_id") in (None, ""):
            raise DataError(
                f'{where}: category_id is missing. Write one of the ids in "categories": '
                f"{some_of(list(self.names))}."
            )
        category = id_of(entry, "category_id", where)
        if category not in self.names:
            raise DataError(f'{where}: category_id {category} is not in "categories". Add it.')
        return category

    def box(self, entry: Json, where: str, shape: shapes.Shape, name: str) -> Box:
        area = values.number(entry.get("area") or 0, where, "area")
        is_turned = shape.is_enclosing and entry.get("bbox")
        return shape.box(
            name,
            where.removeprefix(self.name),
            is_crowd=values.flag(entry.get("iscrowd"), where, "iscrowd"),
            difficult=is_difficult(entry),
            area=area if area > 0 and not is_turned else None,
            score=values.optional_number(entry.get("score", entry.get("confidence"))),
        )


def _check_same(first: str, name: str, id: str, where: str) -> None:
    if first != name:
        raise DataError(f'{where}: id {id} is both "{first}" and "{name}". Give each its own id.')


def _is_parent(name: str, file: CocoFile) -> bool:
    """Roboflow lists the project as category 0, and names it as the others' supercategory."""
    others = (entry for entry, _ in file.entries("categories") if whole_number(entry["id"]) != 0)
    return any(entry.get("supercategory") == name for entry in others)


def pack_masks(entry: Json) -> None:
    """Masks are most of a large file. Beside a box, polygons are packed into a tuple of arrays."""
    if entry.get("bbox") and (written := entry.get("segmentation")):
        with contextlib.suppress(KeyError, TypeError, OverflowError):
            # VIA leaves out the outer list.
            outlines = written if isinstance(written[0], list | array) else [written]
            packed = [array("d", outline) for outline in outlines if outline]
            entry["segmentation"] = tuple(p for p in packed if len(p) % 2 == 0)


def id_of(entry: Json, key: str, where: str) -> str:
    """One spelling for 1, 1.0 and "1". Other text is kept: "01" is not "1"."""
    value = entry.get(key)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value in (None, "") or not isinstance(value, str | int):
        found = "missing" if value in (None, "") else shown(value)
        raise DataError(f"{where}: {key} is {found}. Write a whole number or text.")
    return str(value) if type(value) is int else values.text(value, where, key)


def file_name_of(entry: Json) -> object:
    return entry.get("file_name") or entry.get("filename") or entry.get("coco_url")


def shape_of(entry: Json, where: str) -> shapes.Shape | None:
    """Of an annotation that `pack_masks` has seen."""
    outlines = entry.get("segmentation")
    if box := entry.get("bbox"):
        if not isinstance(box, list) or len(box) != 4:
            raise DataError(f"{where}: bbox is {shown(box)}. Write [x, y, width, height].")
        x, y, width, height = (values.number(value, where, "a bbox value") for value in box)
        corners = (x, y, x + width, y + height)
        if outlines and not isinstance(outlines, tuple):
            return shapes.Shape(corners, mask=functools.partial(masks.of_coco, outlines))
        polygons = outlines or ()
        # CVAT stores a box unturned. An outline that is not that box has been turned already.
        angle = rotation_of(entry)
        if angle and all(map(_is_upright_box, polygons)):
            return shapes.rectangle(corners, angle)
        return shapes.Shape(corners, polygons)
    if isinstance(outlines, dict) and outlines:
        return _run_lengths(outlines, where)
    if not isinstance(outlines, list) or not any(outlines):
        return None
    if not all(isinstance(outline, list) and len(outline) % 2 == 0 for outline in outlines):
        raise DataError(f"{where}: has no bbox, and its polygons are not lists of x, y. Add one.")
    numbers = ([values.number(v, where, "a polygon value") for v in o] for o in outlines if o)
    return shapes.polygon(*numbers)


def _run_lengths(written: Json, where: str) -> shapes.Shape:
    try:
        height, width = map(int, written["size"])
        x, y, across, down = masks.box_of(masks.of_coco(written, (height, width)))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{where}: has no bbox, and its mask cannot be read. Add one.") from error
    return shapes.mask((x, y, x + across, y + down), functools.partial(masks.of_coco, written))


def rotation_of(entry: Json) -> float:
    return shapes.stored_angle(_attribute(entry, "rotation"))


def is_difficult(entry: Json) -> bool:
    return values.is_set(_attribute(entry, "difficult"))


def _attribute(entry: Json, key: str) -> object:
    """CVAT keeps in "attributes" what COCO has no key for."""
    attributes = entry.get("attributes")
    return entry.get(key, attributes.get(key) if isinstance(attributes, dict) else None)


def _is_upright_box(outline: Sequence[float]) -> bool:
    return len(set(outline[0::2])) <= 2 and len(set(outline[1::2])) <= 2


register_dataset_format("coco", find, read)
