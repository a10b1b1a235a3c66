"""Times a model on one input at a time."""

import statistics
import time
from collections.abc import Callable
from typing import Any

WARM_UP, LEAST_TIMED = 3, 10


class Stopwatch:
    """Stands in for `run`, and times each call. The first input also warms it up."""

    def __init__(self, run: Callable[[Any], Any]) -> None:
        self._run = run
        self._seconds: list[float] = []
        self._latest: Any = None

    def __call__(self, inputs: Any) -> Any:
        for _ in range(0 if self._seconds else WARM_UP):
            self._run(inputs)
        self._latest, start = inputs, time.perf_counter()
        outputs = self._run(inputs)
        self._seconds.append(time.perf_counter() - start)
        return outputs

    def median_ms(self) -> float:
        """After too few calls for a median, the latest is repeated."""
        while len(self._seconds) < LEAST_TIMED:
            self(self._latest)
        return 1000 * statistics.median(self._seconds)
