"""Text, JSON and YAML that users bring, read within limits and with errors that name the place."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from coldframe import files
from coldframe.errors import DataError
from coldframe.records.yaml_reader import MAX_DEPTH, Node, YamlReader


class Scalar(str):
    """A YAML value as it was written, so that a class named `no` or `007` keeps its name."""

    place: str

    @classmethod
    def at(cls, text: str, place: str) -> "Scalar":
        scalar = cls(text)
        scalar.place = place
        return scalar


def read_text(path: files.PathLike, *, max_bytes: int) -> str:
    return files.read_text(path, max_bytes=max_bytes, error=DataError)


def shown(value: object) -> str:
    """A value as an error quotes it: short, and on one line."""
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else text[:77] + "..."


def parse_json(
    text: str | bytes, path: files.PathLike, trim: Callable[[dict[str, Any]], None] | None = None
) -> Any:
    """`trim` sees each object as soon as it is read, and may remove what would waste memory."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise DataError(f"{path}: the key {shown(key)} is twice in one object. Keep one.")
        if trim:
            trim(result)
        return result

    try:
        return json.loads(text, object_pairs_hook=mapping)
    except json.JSONDecodeError as error:
        raise DataError(
            f"{path}:{error.lineno}: is not valid JSON at column {error.colno} ({error.msg}). "
            "Mend it there, or export it again."
        ) from error
    except RecursionError:
        raise too_deep(path) from None
    except DataError:
        raise
    except ValueError as error:
        raise DataError(f"{path}: holds a number too long to read. Export it again.") from error


def parse_yaml(text: str, path: files.PathLike) -> Any:
    """Dicts, lists and `Scalar`s, or None for an empty file."""

    def plain(node: Node) -> Any:
        if isinstance(node.value, dict):
            return {Scalar.at(key, item.place): plain(item) for key, item in node.value.items()}
        if isinstance(node.value, list):
            return [plain(item) for item in node.value]
        return node.source and Scalar.at(node.source.value, node.place)

    return plain(YamlReader(str(path), DataError, ignores_tags=True).read(text))


def too_deep(where: files.PathLike) -> DataError:
    return DataError(f"{where}: is nested deeper than the limit of {MAX_DEPTH} levels. Flatten it.")
