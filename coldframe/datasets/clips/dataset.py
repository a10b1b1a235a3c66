"""From the frames that a sequence format read to a dataset of clips."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from coldframe.datasets import Dataset, Encoded, Notes, Source
from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.box_records import BoxItem
from coldframe.datasets.clips.records import CLIP_TASK, Frame, encode_clip

MAX_FRAMES = 32
"""A record is read whole, so longer sequences are cut."""


class LabelledFrame(NamedTuple):
    labels: LabelledImage
    location: str
    sequence: str
    is_annotated: bool
    time: datetime | float | None


class ClipItem:
    def __init__(self, frames: Sequence[tuple[LabelledFrame, BoxItem]], split: str | None) -> None:
        self.frames, self.split, self.group = frames, split, frames[0][0].location
        self.is_labelled = any(frame.is_annotated for frame, _ in frames)
        self.size = sum(item.size for _, item in frames)

    @property
    def class_names(self) -> Sequence[str]:
        return [name for _, item in self.frames for name in item.class_names]

    def reclassed(self, changes: Mapping[str, str | None], ids: Mapping[str, int]) -> "ClipItem":
        frames = [(frame, item.reclassed(changes, ids)) for frame, item in self.frames]
        return ClipItem(frames, self.split)

    def encode(self, notes: Notes) -> Encoded:
        frames = []
        for frame, item in self.frames:
            if loaded := item.load(notes):
                image, boxes = loaded
                names = item.name, item.source_id
                frames.append(Frame(image, *names, boxes, frame.is_annotated, frame.time))
        sequence = self.frames[0][0].sequence
        encoded = encode_clip(frames, sequence, self.group)
        if len(encoded.records) > 1:
            notes.count("Sequences cut where the size of their frames changes", sequence)
        return encoded


def clip_dataset(
    source: Source, frames: Sequence[LabelledFrame], categories: Iterable[tuple[int | None, str]]
) -> Dataset:
    """Finds the image files and numbers the classes. Each sequence's `frames` come in order."""
    images = box_dataset(source, [frame.labels for frame in frames], categories, item=BoxItem)
    by_labels = {id(frame.labels): frame for frame in frames}
    sequences = defaultdict(list)
    for item in images.items:
        assert isinstance(item, BoxItem)
        frame = by_labels[id(item.labels)]
        sequences[item.split, frame.location, frame.sequence].append((frame, item))
    clips = []
    for (split, _, name), members in sequences.items():
        if len(members) > MAX_FRAMES:
            source.notes.count(f"Sequences cut into clips of {MAX_FRAMES} frames", name)
        starts = range(0, len(members), MAX_FRAMES)
        clips += [ClipItem(members[start : start + MAX_FRAMES], split) for start in starts]
    _note_shared_locations(clips, source.notes)
    if not any(clip.split for clip in clips):
        _set_aside_unlabelled(clips, source.notes)
    return Dataset(clips, images.classes, CLIP_TASK)


def _note_shared_locations(clips: Sequence[ClipItem], notes: Notes) -> None:
    trained = {clip.group for clip in clips if clip.split == "train"}
    for location in sorted({c.group for c in clips if c.split in ("val", "test")} & trained):
        notes.count("Locations that the source puts in train and in another split", location)


def _set_aside_unlabelled(clips: Sequence[ClipItem], notes: Notes) -> None:
    """A made split must not validate on a location that has nothing to score."""
    labelled = {clip.group for clip in clips if clip.is_labelled}
    for location in sorted({clip.group for clip in clips} - labelled):
        notes.count("Locations without any annotated frame, written as the test split", location)
    for clip in clips:
        clip.split = None if clip.group in labelled else "test"
