"""CVAT's XML, for images and for video."""

import functools
import math
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

from coldframe.datasets import Dataset, Source, register_dataset_format, shapes
from coldframe.datasets.annotations import Box, LabelledImage
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.cvat_video import FrameKey, video_frames
from coldframe.datasets.parsing.xml_files import line_of, read_xml, root_tag
from coldframe.datasets.splits import split_named, split_stated
from coldframe.records import masks


def find(source: Source) -> list[Path]:
    return [path for path in source.files(".xml") if root_tag(source, path) == "annotations"]


def read(source: Source, paths: list[Path]) -> Dataset:
    images: list[LabelledImage] = []
    names: list[str] = []
    for path in paths:
        root = read_xml(source, path)
        subset = root.findtext("meta/task/subset") or root.findtext("meta/job/subset")
        is_video = root.find("image") is None or root.find("track") is not None
        frames = video_frames(source, path, root, _tracks(source, path, root)) if is_video else []
        for image in (*_images(source, path, root), *frames):
            image.split = image.split or split_stated(subset) or split_named(source.relative(path))
            images.append(image)
        names += [
            values.text(label.findtext("name"), f"{path}:{line_of(label)}", "<name>")
            for label in root.iterfind("meta//labels/label")
            if label.find("parent") is None  # The points of a skeleton are listed as labels too.
        ]
    return box_dataset(source, images, [(None, name) for name in names])


def _images(source: Source, path: Path, root: Element) -> list[LabelledImage]:
    # A project keeps each subset's images in a folder of that name.
    has_subsets = len({element.get("subset") for element in root.iterfind("image")}) > 1
    images = []
    for element in root.iterfind("image"):
        name = values.text(element.get("name"), f"{path}:{line_of(element)}", "name")
        subset = element.get("subset", "")
        is_in_folder = has_subsets and subset and not source.has(path.parent / name)
        boxes = [box for shape in element if (box := _box(source, path, shape, shape.get("label")))]
        size = values.declared_size(element.get("width"), element.get("height"))
        names = [f"{subset}/{name}" if is_in_folder else name]
        images.append(LabelledImage(names, path, boxes, split_stated(subset), size))
    return images


def _tracks(source: Source, path: Path, root: Element) -> dict[FrameKey, list[Box]]:
    """A video export lists each object's track, with one shape for every frame that it is in."""
    frames: dict[FrameKey, list[Box]] = defaultdict(list)
    for track in root.iterfind("track"):
        for shape in track:
            where = f"{path}:{line_of(shape)}"
            if not values.flag(shape.get("outside"), where, "outside"):
                number = int(values.number(shape.get("frame"), where, "frame"))
                frame = FrameKey(track.get("task_id", ""), track.get("subset", ""), number)
                frames[frame] += filter(None, [_box(source, path, shape, track.get("label"))])
    return frames


def _box(source: Source, path: Path, element: Element, label: str | None) -> Box | None:
    place = f":{line_of(element)}"
    where = f"{path}{place}"
    shape = _shape(element, where)
    if shape is None:
        source.note(shapes.BOXLESS_NOTE.format(f"<{element.tag}>"), path, place)
        return None
    flags = {child.get("name"): child.text for child in element.iterfind("attribute")}
    name = values.text(label, where, "label")
    difficult = values.flag(flags.get("difficult"), where, "difficult")
    is_crowd = values.flag(flags.get("is_crowd", flags.get("iscrowd")), where, "is_crowd")
    return shape.box(name, place, difficult=difficult, is_crowd=is_crowd)


def _shape(element: Element, where: str) -> shapes.Shape | None:
    def numbers(*names: str) -> list[float]:
        return [values.number(element.get(name), where, name) for name in names]

    angle = math.radians(values.number(element.get("rotation", 0), where, "rotation"))
    if element.tag == "box":
        return shapes.rectangle(numbers("xtl", "ytl", "xbr", "ybr"), angle)
    if element.tag == "ellipse":
        return shapes.ellipse(*[*numbers("cx", "cy", "rx", "ry"), angle])
    if element.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        corners, runs = (left, top, left + width, top + height), element.get("rle")
        return shapes.mask(corners, functools.partial(_painted, runs, corners) if runs else None)
    if element.tag == "polygon":
        points = [point.split(",") for point in element.get("points", "").strip("; ").split(";")]
        return shapes.polygon(shapes.outline(points, where))
    return None


def _painted(written: str, corners: tuple[float, ...], size: masks.Size) -> masks.Rle:
    """CVAT's runs go along the rows of the mask's own box, zeros first."""
    left, top, right, bottom = map(round, corners)
    if not (0 < right - left <= 2 * size[1] and 0 < bottom - top <= 2 * size[0]):
        raise ValueError("its box does not fit the image")
    runs = [int(run) for run in written.split(",")]
    pixels = masks.pixels_of(masks.of_runs(runs, (right - left, bottom - top))).T
    return masks.of_pixels(pixels, size, (top, left))


register_dataset_format("cvat", find, read, priority=-20)
