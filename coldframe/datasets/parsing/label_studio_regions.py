"""From the results of one annotation in Label Studio to boxes, in fractions of the image."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from coldframe.datasets import shapes
from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.json_files import Json, mapping
from coldframe.datasets.source import Source
from coldframe.errors import DataError
from coldframe.records import masks

GEOMETRY = ("x", "y", "width", "height", "radiusX", "radiusY", "rotation", "points", "rle")

_CHANNELS = 4


def add_regions(source: Source, image: LabelledImage, task: str, results: list[Json]) -> None:
    """Each control that describes a region gives a result of its own, which repeats the shape."""
    regions: dict[str, tuple[str, list[Json]]] = {}
    for index, result in enumerate(results):
        place = f"{task}, result[{index}]"
        value = mapping(result.get("value"), f"{image.file}{place}", "value")
        key = ascii([result.get("id"), *map(value.get, GEOMETRY)])
        regions.setdefault(key, (place, []))[1].append(result | value)
    for place, region in regions.values():
        where, first = f"{image.file}{place}", region[0]
        size = values.declared_size(first.get("original_width"), first.get("original_height"))
        image.size = image.size or size
        shape = _shape(first, size, where)
        if shape is None:
            kind = first.get("type") or first.get("from_name") or "other"
            note = shapes.BOXLESS_NOTE.format(values.text(kind, where, "type"))
            source.note(note, image.file, place)
            continue
        found = (_listed(region, ending, where) for ending in ("labels", "choices", "taxonomy"))
        names = next(filter(None, found), [])
        if not names:
            # <Rectangle> and the like draw without labels, for a project of one class.
            if any(key.endswith("labels") for result in region for key in result):
                raise DataError(f"{where}: has no label. Give it one in Label Studio.")
            names = [values.text(first.get("from_name"), where, "the label")]
            source.note("Shapes without a label, named after their control", image.file, place)
        if len(names) > 1:
            source.note(shapes.SEVERAL_NOTE, image.file, place)
        chosen = {name.casefold() for name in _listed(region, "choices", where)}
        flags = {"difficult": "difficult" in chosen, "is_crowd": "iscrowd" in chosen}
        image.boxes += [shape.box(name, place, **flags) for name in names]


def _listed(region: list[Json], ending: str, where: str) -> list[str]:
    lists = [v for result in region for k, v in result.items() if k.endswith(ending) and v]
    names = [name for listed in lists for name in (listed if type(listed) is list else [listed])]
    # A taxonomy gives each as a path from its root.
    leaves = (name[-1] if name and isinstance(name, list) else name for name in names)
    return list(dict.fromkeys(values.text(name, where, "a label") for name in leaves))


def _shape(value: Json, size: tuple[int, int] | None, where: str) -> shapes.Shape | None:
    def pixels(*keys: str) -> list[float]:
        sides = zip(keys, (width, height) * 2, strict=True)
        return [values.number(value.get(key), where, key) * side / 100 for key, side in sides]

    angle = math.radians(values.number(value.get("rotation") or 0, where, "rotation"))
    if size is None and (angle or "rle" in value):
        raise DataError(f"{where}: needs original_width and original_height. Export it again.")
    width, height = size or (1, 1)
    if "points" in value:
        return shapes.polygon(shapes.outline(value["points"], where)).scaled(0.01, 0.01)
    if "rle" in value:
        shape = _brush(value["rle"], width, height, where)
    elif "radiusX" in value:
        shape = shapes.ellipse(*[*pixels("x", "y", "radiusX", "radiusY"), angle])
    elif "height" in value or str(value.get("type")).startswith("rectangle"):
        x, y, across, down = pixels("x", "y", "width", "height")
        shape = shapes.rectangle((x, y, x + across, y + down), angle, pivot=(x, y))
    else:
        return None
    return shape.scaled(1 / width, 1 / height)


def _brush(rle: object, width: int, height: int, where: str) -> shapes.Shape:
    """The box around the painted pixels."""
    left, top, right, bottom = width, height, 0, 0
    try:
        content = bytes(rle if isinstance(rle, list) else [])
        for start, end, _ in _painted(content, width * height):
            (y0, x0), (y1, x1) = divmod(start // _CHANNELS, width), divmod(end // _CHANNELS, width)
            x0, x1 = (x0, x1) if y0 == y1 else (0, width - 1)
            left, top, right, bottom = min(left, x0), min(top, y0), max(right, x1 + 1), y1 + 1
    except (TypeError, ValueError):
        raise DataError(
            f"{where}: its rle is not a mask of {width}x{height} pixels. Export it again."
        ) from None
    painter = functools.partial(_brush_mask, content, (height, width))
    return shapes.mask((left, top, right, bottom) if right else (0, 0, 0, 0), painter)


def _brush_mask(content: bytes, own: masks.Size, size: masks.Size) -> masks.Rle:
    """A pixel is painted where it is at least half as opaque as the stroke."""
    if own != size:
        raise ValueError(f"it is {own[1]}x{own[0]}, but its image is {size[1]}x{size[0]}")
    opacity = np.zeros(size[0] * size[1], np.uint8)
    for start, end, value in _painted(content, opacity.size):
        opacity[start // _CHANNELS : (end + 1) // _CHANNELS] = value & 255
    return masks.of_pixels(opacity.reshape(size) > opacity.max() // 2)


def _painted(content: bytes, pixels: int) -> Iterator[tuple[int, int, int]]:
    """The first index, last index and value of each run but those of zero, in rows of RGBA.

    The bits hold the count of values, the width of a value and four widths of a length. Each
    run then has a bit that says if it repeats one value, which width its length has, and that.
    """
    bits, position = "".join(f"{byte:08b}" for byte in content), 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        return int(bits[position - count : position], 2)

    total, word = take(32), take(5) + 1
    widths = [take(4) + 1 for _ in range(4)]
    if total != pixels * _CHANNELS:
        raise ValueError
    index = 0
    while index < total:
        repeats, length = take(1), take(widths[take(2)]) + 1
        for step in [length] if repeats else [1] * length:
            if value := take(word):
                yield index, index + step - 1, value
            index += step
