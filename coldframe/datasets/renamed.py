"""File names that a tool has changed, by an upload prefix or by percent-encoding."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar
from urllib.parse import unquote

RENAMED_NOTE = "Names paired although an upload prefix or percent-encoding changed one of them"

# Label Studio puts eight hex digits before the name of an upload. Other tools put a whole UUID.
_PREFIX = r"[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}[-_]|-|__)"
_File = TypeVar("_File")


def folded(name: str) -> str:
    """One form for names that differ in case, or in how macOS and Linux store accents."""
    return unicodedata.normalize("NFC", name).casefold()


def without_prefix(path: str) -> str:
    return re.sub(rf"(^|[\\/]){_PREFIX}(?=[^\\/]+$)", r"\1", path)


class RenamedFiles(Generic[_File]):
    """Finds files by their stem, where a tool changed either it or the name that is asked for."""

    def __init__(self, files: Iterable[tuple[str, _File]]) -> None:
        """From each file's stem, and whatever stands for that file."""
        self._by_key: dict[tuple[bool, str], list[_File]] = defaultdict(list)
        self._by_whole: dict[str, list[tuple[str, _File]]] = defaultdict(list)
        for stem, file in files:
            self._by_key[_has_prefix(stem), _key(without_prefix(stem))].append(file)
            self._by_whole[_key(stem)].append((stem, file))

    def like(self, stem: str) -> list[_File]:
        """Two different prefixes never match: they may be dates, or two uploads of one name."""
        whole = self._by_whole.get(_key(stem), [])
        if encoded := [file for other, file in whole if "%" in stem + other]:
            return encoded
        return self._by_key.get((not _has_prefix(stem), _key(without_prefix(stem))), [])


def _has_prefix(stem: str) -> bool:
    return without_prefix(stem) != stem


def _key(stem: str) -> str:
    """An upload also turns spaces into underscores, and loses brackets and the like."""
    name = re.split(r"[\\/]", folded(unquote(stem)))[-1]
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))
