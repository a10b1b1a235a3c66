"""What the columns of a table of boxes mean, going by its header."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from coldframe.datasets.images import IMAGE_SUFFIXES
from coldframe.datasets.splits import SPLIT_KEYS
from coldframe.errors import DataError

MAX_TITLE_ROWS = 20

VAGUE_CLASS_HEADERS = ("celltype", "type", "species", "object", "objectclass", "tag", "name")
CLASS_HEADERS = (
    *("classname", "labelname", "categoryname", "class", "label", "category"),
    *VAGUE_CLASS_HEADERS,
    *("classid", "categoryid", "labelid"),
)
# Headers are compared in lower case, by letters and digits alone. An earlier spelling wins.
_SPELLINGS = {
    "file": "filename file imagepath filepath path imagefile imagename imgname imgpath image img "
    "fname imageid frame",
    "class": " ".join(CLASS_HEADERS),
    "xmin": "xmin x1 left xtl minx xleft",
    "ymin": "ymin y1 top ytl miny ytop",
    "xmax": "xmax x2 right xbr maxx xright",
    "ymax": "ymax y2 bottom ybr maxy ybottom",
    "x": "bboxx x",
    "y": "bboxy y",
    "cx": "xcenter xcentre centerx centrex cx xc",
    "cy": "ycenter ycentre centery centrey cy yc",
    "w": "bboxwidth boxwidth bboxw w width",
    "h": "bboxheight boxheight bboxh h height",
    "image_width": "imagewidth imgwidth width",
    "image_height": "imageheight imgheight height",
    "crowd": "iscrowd isgroupof",
    "difficult": "difficult",
    "split": " ".join(SPLIT_KEYS),
    "rotation": "rotation",
    "angle": "angle theta",
    "score": "confidence score conf",
}
CORNERS = ("xmin", "ymin", "xmax", "ymax")
CENTRED = ("cx", "cy", "w", "h")
UNSTATED = ("x", "y", "w", "h")
_LAYOUTS = (CORNERS, CENTRED, ("xmin", "ymin", "w", "h"), UNSTATED)

Row = tuple[int, list[str]]
"""A line number, and the cells."""


@dataclass(frozen=True)
class Columns:
    delimiter: str
    header: list[str]
    """Empty where the file has none."""
    header_line: int
    index: dict[str, int]
    """The column of each meaning in `_SPELLINGS` that the file has."""
    box: Sequence[str]
    """The four meanings that give a box."""

    @property
    def classes(self) -> dict[str, int]:
        """The columns that could be the class, by their plain header."""
        named = {plain(cell): column for column, cell in enumerate(self.header)}
        return {h: c for h, c in named.items() if h in CLASS_HEADERS and c != self.index["file"]}


def rows(text: str, delimiter: str, path: Path) -> Iterator[Row]:
    """The rows that are not blank."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{path}:{line}: {error}. Check the quotes.") from error


def find_columns(head: str, path: Path) -> Columns | None:
    """From the start of a file. None if it is not a table of boxes."""
    for delimiter in ",;\t|":
        first_rows = list(itertools.islice(rows(head, delimiter, path), MAX_TITLE_ROWS + 1))
        for line, cells in first_rows:
            index = meanings(cells)
            box = next((box for box in _LAYOUTS if set(box) <= index.keys()), None)
            if box and {"file", "class"} <= index.keys():
                for side, image_side in (("w", "image_width"), ("h", "image_height")):
                    if side in box and index.get(image_side) == index[side]:
                        del index[image_side]
                return Columns(delimiter, cells, line, index, box)
        has_bare_row = any(_is_bare_row(cells) for _, cells in first_rows)
        if has_bare_row and first_rows[0][1][0].lower().endswith(IMAGE_SUFFIXES):
            index = {meaning: i for i, meaning in enumerate(("file", *CORNERS, "class"))}
            return Columns(delimiter, [], 0, index, CORNERS)
    return None


def plain(header: str) -> str:
    """A header without its case, punctuation and unit: "X Min (px)" is "xmin"."""
    return re.sub(r"\((px|pixels?)\)|[\W_]", "", header.casefold())


def meanings(cells: list[str]) -> dict[str, int]:
    """The column of each meaning that a header has."""
    header = [plain(cell) for cell in cells]
    index = {}
    for meaning, spellings in _SPELLINGS.items():
        if word := next((word for word in spellings.split() if word in header), None):
            index[meaning] = header.index(word)
    others = [word for word in header if word in CLASS_HEADERS and word != "name"]
    if "file" not in index and "name" in header and others:
        index["class"] = header.index(min(others, key=CLASS_HEADERS.index))
        index["file"] = header.index("name")
    from_zero = ("x0", "y0", "x1", "y1")
    if "xmax" not in index and set(from_zero) <= set(header):
        index |= dict(zip(CORNERS, map(header.index, from_zero), strict=True))
    return index


def _is_bare_row(cells: list[str]) -> bool:
    """keras-retinanet's layout has no header: path, xmin, ymin, xmax, ymax, class."""
    is_number = [bool(re.fullmatch(r"-?[\d.]+", cell)) for cell in cells]
    return is_number == [False, True, True, True, True, False]
