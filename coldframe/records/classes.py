"""The class table: how a dataset's ids and names relate to a model's outputs."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple


class ClassInfo(NamedTuple):
    id: int
    """The id in the user's data, under which results go out."""
    name: str
    output: int
    """The index of the model's output for this class."""


class ClassTable:
    """The classes of one run. `size` counts the model's outputs, of which some may be unused."""

    def __init__(
        self, classes: Iterable[ClassInfo], size: int, source: str = "the class table"
    ) -> None:
        self._classes = sorted(classes)
        self.size = size
        self.source = source
        """Where the classes came from, for messages."""

    @classmethod
    def compact(cls, names: Mapping[int, str], source: str = "the class table") -> "ClassTable":
        """One output for each class, in order of id, whatever gaps the ids have."""
        classes = [ClassInfo(id, names[id], output) for output, id in enumerate(sorted(names))]
        return cls(classes, len(classes), source)

    def __iter__(self) -> Iterator[ClassInfo]:
        return iter(self._classes)

    def __len__(self) -> int:
        return len(self._classes)

    @property
    def names(self) -> dict[int, str]:
        """Names by source id."""
        return {entry.id: entry.name for entry in self}

    @property
    def ids_by_output(self) -> list[int]:
        """The source id of each model output, or -1 where the output is unused."""
        ids = [-1] * self.size
        for entry in self:
            ids[entry.output] = entry.id
        return ids

    @property
    def has_names(self) -> bool:
        """False when every class is only called by its id."""
        return any(entry.name != str(entry.id) for entry in self)
