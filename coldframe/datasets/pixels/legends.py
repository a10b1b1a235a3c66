"""Files beside masks that name their values or colours."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from coldframe.datasets.parsing.csv_columns import CLASS_HEADERS, plain, rows
from coldframe.datasets.source import Source
from coldframe.errors import DataError
from coldframe.records.label_map import read_label_map

_NAMES = re.compile(
    r"_?(classes|class_?(names|dict|map)|labels|label_?(map|colou?rs|class_dict)|meta)"
    r"\.(txt|csv|json|pbtxt|ya?ml|names)"
)
_CVAT = re.compile(r"^([^#:\n][^:\n]*): *(\d+), *(\d+), *(\d+)", re.MULTILINE)
_CAMVID = re.compile(r"^[ \t]*(\d+)[ \t]+(\d+)[ \t]+(\d+)[ \t]+(?!\d+\s)(\S.*)", re.MULTILINE)

Value = int | str
"""A level or an index; or a colour, as #RRGGBB."""


class Legend(NamedTuple):
    path: Path
    names: dict[Value, str]


def colour_text(colour: int) -> str:
    return f"#{colour:06X}"


def read_legend(source: Source) -> Legend | None:
    """Of those that can be read, the one nearest the top of the source."""
    paths = [
        path for path in source.files_under(source.folder) if _NAMES.fullmatch(path.name.lower())
    ]
    for path in sorted(paths, key=lambda path: len(path.parts)):
        try:
            names = _names(source, path)
        except DataError as error:
            source.notes.add(f"{source.relative(path)} was not used to name the classes: {error}")
            continue
        if names:
            return Legend(path, {value: name.strip() for value, name in names.items()})
    return None


def _names(source: Source, path: Path) -> dict[Any, str]:
    text = source.read_text(path)
    if path.suffix.lower() == ".json":
        document = source.read_json(path)
        listed = document.get("classes") if isinstance(document, dict) else document
        entries = [e for e in listed if isinstance(e, dict)] if isinstance(listed, list) else []
        if coloured := [entry for entry in entries if entry.get("color")]:
            return {_colour(e["color"]): str(e.get("title") or e.get("name")) for e in coloured}
        if path.stem.lower() == "meta":
            return {}
    if found := _CVAT.findall(text):
        return {_colour(rgb): name for name, *rgb in found}
    if found := _CAMVID.findall(text):
        return {_colour(rgb): name for *rgb, name in found}
    if path.suffix.lower() == ".csv" and (table := _table(text, path)):
        return table
    return read_label_map(path, use_display_name=True)


def _table(text: str, path: Path) -> dict[Any, str]:
    """With columns of r, g and b; or Roboflow's, of "Pixel Value" and "Class"."""
    header, *body = [cells for _, cells in rows(text, ",", path)] or [[]]
    entries = [dict(zip(map(plain, header), cells, strict=False)) for cells in body]
    names: dict[Any, str] = {}
    for entry in entries:
        name = next((entry[key] for key in CLASS_HEADERS if entry.get(key)), "")
        rgb = [entry.get(c[0], entry.get(c, "")) for c in ("red", "green", "blue")]
        if name and all(map(str.isdecimal, rgb)):
            names[_colour(rgb)] = name
        elif name and entry.get("pixelvalue", "").isdecimal():
            names[int(entry["pixelvalue"])] = name
    return names


def _colour(written: Any) -> str:
    if isinstance(written, list) and all(str(part).isdecimal() for part in written):
        return "#" + "".join(f"{int(part):02X}" for part in written[:3])
    return "#" + str(written).strip().lstrip("#").upper()[:6]
