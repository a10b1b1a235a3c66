"""Formats and demo datasets by name. A module in `formats/` or `demos/` registers its own."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from coldframe.datasets.dataset import Dataset
from coldframe.datasets.source import Source
from coldframe.registry import Registry

DEMO_PREFIX = "demo:"
LAST_RESORT = -100
"""The priority of a format that many folders fit by chance."""
Priority = int | Callable[[Source], int]


@dataclass(frozen=True)
class DatasetFormat:
    find: Callable[[Source], list[Path]]
    read: Callable[[Source, list[Path]], Dataset]
    priority: Priority
    boxes_as: str | None = None
    task: str | None = None

    def rank(self, source: Source) -> int:
        return self.priority(source) if callable(self.priority) else self.priority


dataset_formats: Registry[DatasetFormat] = Registry(
    "dataset format", built_in="coldframe.datasets.formats"
)
demo_datasets: Registry[Callable[[], Dataset]] = Registry(
    "demo dataset", built_in="coldframe.datasets.demos"
)


def register_dataset_format(
    name: str,
    find: Callable[[Source], list[Path]],
    read: Callable[[Source, list[Path]], Dataset],
    *,
    priority: Priority = 0,
    boxes_as: str | None = None,
    task: str | None = None,
) -> None:
    """Adds `coldframe convert --format=name`.

    `find(source)` is quick, and gives the source's files that are in this format, if any.
    `read(source, those_files)` reads them. Where several formats find files, the highest
    `priority` wins; the built-in box formats lie between -80 and 0. It may be a function of the
    source. `boxes_as` names the format that reads the same files for a detector. A format with a
    `task` holds only that kind of label, and comes first where that kind is wanted.
    """
    dataset_formats.add(name, DatasetFormat(find, read, priority, boxes_as, task))


def register_demo_dataset(name: str, generate: Callable[[], Dataset]) -> None:
    """Adds the source `demo:name`. `generate()` must give the same data every time."""
    demo_datasets.add(name, generate)


def find_formats(source: Source) -> dict[str, list[Path]]:
    """The files that each format finds in `source`, the preferred format first."""

    def order(name: str) -> tuple[bool, bool, int]:
        format = dataset_formats.get(name)
        is_other = bool(source.task) and format.task != source.task
        # Folders of classes never come before files of labels.
        return (rank := format.rank(source)) <= LAST_RESORT, is_other, -rank

    found: dict[str, list[Path]] = {}
    for name in sorted(dataset_formats.names(), key=order):
        format = dataset_formats.get(name)
        is_needless = found and format.rank(source) <= LAST_RESORT
        if not is_needless and (paths := format.find(source)):
            found[name] = paths
    return found
