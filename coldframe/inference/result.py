"""One input's prediction as Python code gets it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from PIL import Image

from coldframe.console import Table, cell_text
from coldframe.drawing import html
from coldframe.drawing.sheet import png_bytes
from coldframe.errors import ConfigError
from coldframe.evaluation.box_analysis import CONFIDENT
from coldframe.tasks.base import Task
from coldframe.tasks.serving import SHOWN_FROM, Prediction, Serving, ServingInputs

NOTEBOOK_SIDE = 800


class Rows(list[dict[str, Any]]):
    """Plain dicts, as `pandas.DataFrame` and `csv.DictWriter` take. They show as a table."""

    def __str__(self) -> str:
        table = self._table()
        lines = [table.columns, *([*map(cell_text, row)] for row in table.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)

    def _repr_html_(self) -> str:
        return html.table(self._table())

    def _table(self) -> Table:
        columns = list(dict.fromkeys(key for row in self for key in row))
        return Table("", columns, [[row.get(key) for key in columns] for row in self])


class Result(dict[str, Any]):
    """A dict of NumPy values. Its `boxes` and `keypoints` have y before x, as TensorFlow's do.

    `xyxy`, `xywh` and `xy` have x first, as files and most other tools do. A copy or a pickle is
    a plain dict.
    """

    def __init__(
        self,
        task: Task[Any],
        serving: Serving,
        prediction: Prediction,
        inputs: Callable[[], ServingInputs],
        more: Mapping[str, Any] | None = None,
        shown_from: float | None = None,
    ) -> None:
        """`inputs` gives the example again, so that results need not hold every image."""
        super().__init__(serving.result(prediction), **more or {})
        self._task, self._serving, self._prediction = task, serving, prediction
        self._inputs, self._more = inputs, more
        own = getattr(task.config, "score_threshold", None) or CONFIDENT
        self._threshold = own if shown_from is None else shown_from

    @property
    def xyxy(self) -> np.ndarray:
        """[n, 4] pixel xmin, ymin, xmax, ymax."""
        return np.asarray(self._held("boxes")[..., [1, 0, 3, 2]])

    @property
    def xywh(self) -> np.ndarray:
        """[n, 4] pixel xmin, ymin, width, height, as `bbox` in predictions.json."""
        starts, ends = np.split(self.xyxy, 2, axis=-1)
        return np.concatenate([starts, ends - starts], axis=-1)

    @property
    def xy(self) -> np.ndarray:
        """[parts, 2] pixel x, y."""
        return np.asarray(self._held("keypoints")[..., [1, 0]])

    def above(self, threshold: float | None = None) -> "Result":
        """Only the detections of this score or more; by default, of the run's own threshold."""
        least = self._threshold if threshold is None else threshold
        kept = self._serving.selection(least, None)(self._prediction)
        if "track_ids" in kept:
            count = len(ids := kept["track_ids"])
            kept["track_ids"] = ids[self._prediction["scores"][:count] >= least]
            kept |= {
                name: kept[name][: kept["num_detections"]] for name in self._serving.per_object
            }
        return Result(self._task, self._serving, kept, self._inputs, self._more, least)

    def picture(self) -> Image.Image:
        """The image with the prediction drawn on it, as `coldframe predict` draws it."""
        shown = self._prediction | {SHOWN_FROM: self._threshold}
        drawn = self._task.draw(self._inputs(), shown) if "image" in self._serving.spec else None
        if drawn is None:
            raise ConfigError("This task draws no picture of its results.")
        return Image.fromarray(drawn)

    def table(self) -> Rows:
        """A row for each object, class or keypoint."""
        rows = self._serving.rows(self._prediction)
        for row, id in zip(rows, self.get("track_ids", ()), strict=False):
            row["track_id"] = int(id)
        return Rows(rows)

    def __missing__(self, key: str) -> np.ndarray:
        if key not in ("xyxy", "xywh", "xy") or not hasattr(self, key):
            raise KeyError(key)
        return np.asarray(getattr(self, key))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def _repr_png_(self) -> bytes | None:
        try:
            picture = self.picture()
        except ConfigError:
            return None
        picture.thumbnail((NOTEBOOK_SIDE, NOTEBOOK_SIDE))
        return png_bytes(np.asarray(picture))

    def _held(self, key: str) -> np.ndarray:
        if key not in self:
            raise AttributeError(f"This result has no {key}, but {', '.join(self)}.")
        return np.asarray(self[key])
