"""What a format hands to the writer, whatever kind of record it makes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from coldframe.datasets.notes import Notes


@dataclass(frozen=True)
class Encoded:
    """The records of one item."""

    records: Sequence[bytes]
    counts: Mapping[str, int]
    """Summed per split into summary.json, as in `{"images": 1, "objects": 3}`."""
    digests: Mapping[str, bytes] = field(default_factory=dict)
    """A hash of each image by its name, which finds copies across splits."""
    examples: int | None = None
    """How many training examples the records give, if not one each."""
    thumbnails: Mapping[str, bytes] = field(default_factory=dict)
    """A few grey pixels of each image by its name, which find near-duplicates."""


class DatasetItem(Protocol):
    """An image, a clip or the like. It stays light: pixels are read only by `encode`."""

    @property
    def split(self) -> str | None:
        """One of "train", "val" and "test", or None where the source does not say."""

    @property
    def group(self) -> str:
        """A made split never parts items of one group: an image's name, a camera, a clip."""

    @property
    def is_labelled(self) -> bool:
        """Whether there is anything to score. A split without labels cannot validate."""

    @property
    def size(self) -> int:
        """Roughly the bytes of its records, from which shards are counted."""

    def encode(self, notes: Notes) -> Encoded:
        """Called on any thread, and a second time if the split is made anew."""


@runtime_checkable
class HasClasses(Protocol):
    """An item whose classes can be counted and changed before it is encoded."""

    @property
    def class_names(self) -> Sequence[str]:
        """One for each label."""

    def reclassed(self, changes: Mapping[str, str | None], ids: Mapping[str, int]) -> DatasetItem:
        """With these new names, None dropping a class, and with these ids for the new names."""


def class_names(item: DatasetItem) -> Sequence[str]:
    return getattr(item, "class_names", ())


@dataclass(frozen=True)
class Dataset:
    items: Sequence[DatasetItem]
    classes: Mapping[int, str] = field(default_factory=dict)
    """Names by id. Without any, no label map is written."""
    task: Mapping[str, Any] = field(default_factory=dict)
    """Further settings for the `task` section of data.yaml."""
    origin: str = "the source"
    """What errors call it."""
    parts: Sequence["Dataset"] = ()
    """What each source gave, if it was joined from several."""
