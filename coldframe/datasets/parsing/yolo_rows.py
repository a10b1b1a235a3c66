"""The rows of YOLO label files. What a long row holds shows only in all the rows together."""

import cmath
import math
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.foreign import RESULTS
from coldframe.datasets.parsing.yolo_layout import Layout
from coldframe.datasets.source import Source
from coldframe.errors import DataError
from coldframe.records.documents import shown
from coldframe.records.label_entries import whole_number

MAX_LABEL_BYTES = 64 * 2**20

# Keypoints may stray from their box by this share of its size, and a box from its image.
_SLACK = 0.1
_MOST = 0.9
_FEW_ROWS = 2
_ROWS_SAMPLED = 500


class Row(NamedTuple):
    name: str
    numbers: Sequence[float]
    """All that follows the class."""
    file: Path
    place: str

    def refused(self, reason: str) -> DataError:
        return DataError(f"{self.file}{self.place}: has {len(self.numbers) + 1} values. {reason}")


def read_rows(source: Source, path: Path, layout: Layout) -> list[Row]:
    rows = []
    for line, text in enumerate(source.read_text(path, MAX_LABEL_BYTES).split("\n"), 1):
        if cells := text.partition("#")[0].split():
            where = f"{path}:{line}"
            name = _class_name(cells[0], layout, where)
            # Fractions have no thousands, so a comma can only be a decimal mark.
            numbers = (
                values.number(v, where, "a coordinate", decimal_commas="," in v) for v in cells[1:]
            )
            rows.append(Row(name, array("d", numbers), path, f":{line}"))
            if len(cells) < 5:
                raise rows[-1].refused("Write class, x_center, y_center, width and height.")
    return rows


def check_box_rows(source: Source, rows: list[Row], layout: Layout) -> None:
    """Lets pass only boxes, boxes with a track id, and polygons."""
    long = [row for row in rows if len(row.numbers) > 5]
    _check_for_keypoints(source, long, layout)
    for row in rows:
        *rest, last = row.numbers
        if len(rest) == 4 and not (last.is_integer() and max(rest) < 2):
            raise row.refused(
                f"If one is a confidence, the file {RESULTS} Otherwise write class, x_center, "
                "y_center, width and height, with any track id last."
            )
        if len(rest) > 4 and len(rest) % 2 == 0:
            raise row.refused(
                f"That is one more than a polygon. If it is a confidence, the file {RESULTS} "
                "Remove a track id. Keypoints need kpt_shape in data.yaml."
            )
    # No corner lies beyond 1, and no dataset's triangles all end on the image's edge.
    tracked = [r for r in long if len(r.numbers) == 6 and r.numbers[5] and not r.numbers[5] % 1]
    is_all = len(tracked) == len(rows) > 1
    for row in tracked:
        if max(row.numbers[:5]) < 2 and (is_all or row.numbers[5] > 1):
            raise row.refused(f"They end in a confidence and a track id, so the file {RESULTS}")


def _check_for_keypoints(source: Source, rows: list[Row], layout: Layout) -> None:
    def refused(row: Row, stride: int) -> DataError:
        return row.refused(
            "They look like a box and keypoints, not a polygon. Say so in data.yaml, with "
            f"kpt_shape: [{(len(row.numbers) - 4) // stride}, {stride}]"
        )

    flagged = [r for r in rows if len(r.numbers) % 3 == 1 and set(r.numbers[6::3]) <= {0, 1, 2}]
    for row in flagged:
        if 2 in row.numbers[6::3] or (len(flagged) == len(rows) and _is_pose(row.numbers, 3)):
            raise refused(row, 3)
    # Without flags, keypoints show by rows of one length that make no sense as outlines.
    if len({len(row.numbers) for row in rows}) != 1:
        return
    sample = [row.numbers for row in rows[:: len(rows) // _ROWS_SAMPLED + 1]]
    strides = [stride for stride in (2, 3) if (len(sample[0]) - 4) % stride == 0]
    fitting = [s for s in strides if sum(_is_pose(n, s) for n in sample) >= _MOST * len(sample)]
    tangled = sum(map(_crosses_itself, sample))
    is_declared = layout.settings.keys() & {"flip_idx", "kpt_names"}
    # A true dataset may have a few outlines that are flat or were drawn across themselves.
    allowed = (1 - _MOST) * len(sample) if fitting else max(len(sample) / 2, _FEW_ROWS)
    if strides and (is_declared or tangled > allowed):
        raise refused(rows[0], (fitting or strides)[0])
    if fitting:
        source.notes.add(
            "The long rows were read as polygons, but would also fit a box and keypoints. If they "
            "are those, add kpt_shape to data.yaml."
        )


def _is_pose(numbers: Sequence[float], stride: int) -> bool:
    """Whether these could be a box in the image, and then points within that box."""
    x, y, width, height = numbers[:4]
    reach = max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2)
    if min(width, height) <= 0 or reach > 0.5 + _SLACK:
        return False
    points = zip(numbers[4::stride], numbers[5::stride], strict=True)
    offsets = (max(abs(a - x) / width, abs(b - y) / height) for a, b in points if max(a, b) > 0)
    return all(offset <= 0.5 + _SLACK for offset in offsets)


def _crosses_itself(numbers: Sequence[float]) -> bool:
    """A walk around a plain outline makes one whole turn, and never doubles back."""
    points = list(map(complex, numbers[0::2], numbers[1::2]))
    edges = [b - a for a, b in zip(points, points[1:] + points[:1], strict=True) if a != b]
    turns = [cmath.phase(b / a) for a, b in zip(edges, edges[1:] + edges[:1], strict=True)]
    return abs(round(sum(turns) / math.tau)) != 1 or max(map(abs, turns)) > math.pi - 1e-6


def _class_name(cell: str, layout: Layout, where: str) -> str:
    id = whole_number(cell)
    if id is None or id < 0:
        raise DataError(f"{where}: the class is {shown(cell)}. Write its number, counting from 0.")
    if layout.names and id not in layout.names:
        raise DataError(
            f"{where}: class {id} has no name; the names run from {min(layout.names)} to "
            f"{max(layout.names)}. Add the name, or check that classes count from 0."
        )
    return layout.names.get(id, str(id))
