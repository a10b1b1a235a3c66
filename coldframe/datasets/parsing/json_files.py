"""Tells the JSON of one labelling tool from another's, and checks the kind of what it holds."""

import base64
import re
from pathlib import Path
from typing import Any

from coldframe.datasets.source import Source
from coldframe.errors import DataError
from coldframe.records.documents import shown

Json = dict[str, Any]

_COCO = re.compile(
    r'"categories"\s*:\s*\[|"images"\s*:\s*\[\s*\{'
    # Alone, "category_id" may be an attribute that another tool's user made up.
    r'|\A(?=[\s\S]*?"annotations"\s*:\s*\[)[\s\S]*?"category_id"\s*:'
)
_SIGNS = {
    "via": [r'"(_via_\w+|regions)"\s*:', r'"(_via_\w+|filename|shape_attributes)"\s*:'],
    "label_studio": [
        r'"(from_name|lead_time|(rectangle|polygon|ellipse|brush|keypoint)labels)"\s*:'
        r'|"(annotations|completions|predictions)"\s*:\s*\[\s*\{[^\[]{0,999}"result"\s*:\s*\['
        r'|"(inner_id|file_upload|total_annotations|original_width)"\s*:'
    ],
    "labelme": [r'"(shapes"\s*:\s*\[|imageData"\s*:)', r'"(imagePath|imageData|shape_type)"\s*:'],
}


def tool_of(source: Source, path: Path) -> str | None:
    """The format of a JSON file that is not COCO's, going by its start."""
    head = source.head(path, 2**18).lstrip()
    if head.startswith("{") and _COCO.search(head):
        return None
    return next((t for t, signs in _SIGNS.items() if all(re.search(s, head) for s in signs)), None)


def files_of(source: Source, tool: str) -> list[Path]:
    return [path for path in source.files(".json") if tool_of(source, path) == tool]


def mapping(value: object, where: str, what: str) -> Json:
    """Empty where the value is absent."""
    if value is not None and not isinstance(value, dict):
        raise DataError(f"{where}: {what} is {shown(value)}. Write an object.")
    return value or {}


def mappings(value: object, where: str, what: str) -> list[Json]:
    if value is not None and not isinstance(value, list):
        raise DataError(f"{where}: {what} is {shown(value)}. Write a list.")
    return [mapping(entry, where, f"{what}[{index}]") for index, entry in enumerate(value or [])]


def embedded_bytes(text: object, where: str) -> bytes:
    """From base64, with or without the start of a data URL."""
    try:
        return base64.b64decode(str(text).rpartition(",")[2])
    except ValueError:
        raise DataError(f"{where}: its embedded image is not base64. Save it again.") from None
