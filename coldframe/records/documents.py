"""Text, JSON and YAML that users bring, read within limits and with errors that name the place."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

import yaml

from coldframe import files
from coldframe.errors import DataError, UserError

MAX_DEPTH = 100
MAX_YAML_BYTES = 2**20
MAX_YAML_VALUES = 200_000


class Scalar(str):
    """A YAML value as it was written, so that a class named `no` or `007` keeps its name."""

    line: int


def read_text(path: files.PathLike, *, max_bytes: int) -> str:
    try:
        return files.read_text(path, max_bytes=max_bytes)
    except UserError as error:
        raise DataError(str(error)) from error


def shown(value: object) -> str:
    """A value as an error quotes it: short, and on one line."""
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else text[:77] + "..."


def parse_json(
    text: str, path: files.PathLike, trim: Callable[[dict[str, Any]], None] | None = None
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
    if len(text) > MAX_YAML_BYTES:
        raise DataError(f"{path}: is larger than the limit of {MAX_YAML_BYTES:,} bytes for YAML.")
    remaining = MAX_YAML_VALUES

    def build(node: yaml.Node, depth: int) -> Any:
        nonlocal remaining
        remaining -= 1
        if remaining < 0:
            raise DataError(
                f"{path}: expands to more than the limit of {MAX_YAML_VALUES:,} values. "
                "Remove the aliases that repeat each other."
            )
        if depth > MAX_DEPTH:
            raise too_deep(path)
        if isinstance(node, yaml.ScalarNode):
            scalar = Scalar(node.value)
            scalar.line = node.start_mark.line + 1
            return scalar
        if isinstance(node, yaml.SequenceNode):
            return [build(child, depth + 1) for child in node.value]
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, value = build(key_node, depth + 1), build(value_node, depth + 1)
            where = f"{path}:{key_node.start_mark.line + 1}"
            if not isinstance(key, str):
                raise DataError(f"{where}: a key is {shown(key)}. Write a name or a number.")
            if key in own:
                raise DataError(f"{where}: the key {shown(key)} appears twice. Keep one.")
            if key == "<<" and isinstance(value, dict):
                merged = value | merged
            else:
                own[key] = value
        return merged | own

    try:
        root = yaml.compose(text, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise DataError(f"{path}:{line}: is not valid YAML ({error.problem}). Mend it.") from error
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise DataError(f"{path}: holds characters that YAML forbids. Remove them.") from error
    except RecursionError:
        raise too_deep(path) from None
    return None if root is None else build(root, 0)


def too_deep(where: files.PathLike) -> DataError:
    return DataError(f"{where}: is nested deeper than the limit of {MAX_DEPTH} levels. Flatten it.")
