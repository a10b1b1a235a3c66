"""The frames of CVAT's export for video: which there are, and which file each one is."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from coldframe.datasets.annotations import Box, LabelledImage
from coldframe.datasets.image_search import image_roots, images_under
from coldframe.datasets.parsing import values
from coldframe.datasets.renamed import folded
from coldframe.datasets.source import Source
from coldframe.datasets.splits import split_stated
from coldframe.errors import DataError


class FrameKey(NamedTuple):
    task: str
    subset: str
    number: int


class _Task(NamedTuple):
    subset: str
    frames: range
    """As CVAT numbers and names them: on from the earlier tasks of the same subset."""
    lead: int
    """The frames of other subsets' tasks, for an export that counts on across those too."""
    size: tuple[int, int] | None


def video_frames(
    source: Source, path: Path, root: Element, tracked: Mapping[FrameKey, list[Box]]
) -> list[LabelledImage]:
    """The frames with shapes, and as negatives the video's other frames that have a file."""
    tasks = _tasks(root, {frame.task: frame.subset for frame in tracked})
    if len(tasks) == 1 and len({frame[:2] for frame in tracked}) == 1:
        [(id, task)] = tasks.items()
        tracked = {frame._replace(task=id, subset=task.subset): tracked[frame] for frame in tracked}
    owned = [(frame.number, tasks[frame.task]) for frame in tracked if frame.task in tasks]
    has_lead = False
    if len(tasks) > 1 and not all(n in task.frames for n, task in owned if task.frames):
        has_lead = all(number - task.lead in task.frames for number, task in owned)
        if not has_lead and len({task.subset for task in tasks.values()}) < len(tasks):
            raise DataError(
                f"{path}: its frame numbers do not fit the sizes of its tasks, so the videos "
                "cannot be told apart. Export each task alone, or as CVAT for images."
            )
    by_subset: dict[str, dict[int, list[Box]]] = {task.subset: {} for task in tasks.values()}
    for frame, boxes in tracked.items():
        subset = tasks[frame.task].subset if frame.task in tasks else frame.subset
        by_subset.setdefault(subset, {}).setdefault(frame.number, []).extend(boxes)

    files = _frame_files(source, path)
    folders = _folders(list(by_subset), list(files), source.images)
    images = []
    for subset, labelled in by_subset.items():
        own = [task for task in tasks.values() if task.subset == subset]
        folder = folders.get(subset)
        present = files.get(folder, set()) if folder else set()
        lead = own[0].lead if own and has_lead else 0
        if own and own[0].frames.start in present:  # The files do not count on.
            labelled, lead = {number - lead: boxes for number, boxes in labelled.items()}, 0
        for number in sorted(present.union(labelled)):
            owners = [task for task in own if number - lead in task.frames]
            if owners or number in labelled:
                name = f"{subset}/" * (len(by_subset) > 1) + f"frame_{number:06d}"
                size = next((task.size for task in owners or own), None)
                boxes, split = labelled.get(number, []), split_stated(subset)
                images.append(LabelledImage([name], path, boxes, split, size, folder=folder))
    return images


def _tasks(root: Element, subsets: Mapping[str, str]) -> dict[str, _Task]:
    """By id. `subsets` are those that the tracks of each task name."""
    tasks: dict[str, _Task] = {}
    lengths: Counter[str] = Counter()
    for element in root.findall("meta//task") or root.findall("meta/job"):
        texts = map(element.findtext, ("size", "start_frame", "stop_frame"))
        size, start, stop = map(values.optional_number, texts)
        found = re.search(r"step\s*=\s*([1-9]\d{0,8})", element.findtext("frame_filter") or "")
        step, first = int(found[1]) if found else 1, int(start or 0)
        end = first + int(size) * step if size else int(stop) + 1 if stop is not None else first
        id = (element.findtext("id") or f"number {len(tasks)}").strip()
        subset = subsets.get(id) or (element.findtext("subset") or "").strip() or "default"
        sizes = element if element.find("original_size") is not None else root
        sides = (sizes.findtext(f".//original_size/{side}") for side in ("width", "height"))
        frames = range(lengths[subset] + first, lengths[subset] + end, step)
        lead = lengths.total() - lengths[subset]
        tasks[id] = _Task(subset, frames, lead, values.declared_size(*sides))
        lengths[subset] += end
    return tasks


def _frame_files(source: Source, path: Path) -> dict[Path, set[int]]:
    """The frames in each folder that has any. Those under the export's own folder come first."""
    files = defaultdict(set)
    for roots in image_roots(source):
        for image in (image for root in roots for image in images_under(source, root)):
            if found := re.fullmatch(r"frame_(\d{6})", image.stem, re.IGNORECASE):
                files[image.parent].add(int(found[1]))
        if files:
            break
    return {f: numbers for f, numbers in files.items() if f.is_relative_to(path.parent)} or files


def _folders(subsets: list[str], folders: list[Path], root: Path | None) -> dict[str, Path]:
    """Every subset has a frame_000000, so none may borrow from the folder of another."""
    if len(subsets) == len(folders) == 1:
        return {subsets[0]: folders[0]}
    found = {}
    for subset in subsets:
        split = split_stated(subset)
        named = [folder for folder in folders if folded(folder.name) == folded(subset)]
        named = named or [f for f in folders if split and split_stated(f.name) == split]
        if len(named) == 1:
            found[subset] = named[0]
    parent = next((root or folder.parent for folder in found.values()), None)
    return {subset: found.get(subset, parent / subset) for subset in subsets} if parent else {}
