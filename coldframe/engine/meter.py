"""Running figures of training: losses, speed, and the share of time spent waiting for input."""

from collections import defaultdict

from coldframe.engine.train_loop import Outcome
from coldframe.progress import duration

MEMORY = 0.9
"""How much of the recent past each call keeps, in the figures of the bar."""


class Meter:
    def __init__(self, examples_per_step: int) -> None:
        self._examples_per_step = examples_per_step
        self._window: defaultdict[str, float] = defaultdict(float)
        self._recent: defaultdict[str, float] = defaultdict(float)
        self._losses: list[str] = []
        self._is_traced = False

    def skip_next_call(self) -> None:
        self._is_traced = False

    def add(self, outcome: Outcome, seconds: float) -> None:
        values = {**outcome.loss_sums, "steps": outcome.steps}
        if self._is_traced:  # The first call also traces and compiles, so it is not timed.
            values |= {"timed steps": outcome.steps, "seconds": seconds}
            if outcome.seconds_waiting is not None:
                values["waiting"] = outcome.seconds_waiting
        self._losses, self._is_traced = list(outcome.loss_sums), True
        for name, value in values.items():
            self._window[name] += value
            self._recent[name] = MEMORY * self._recent[name] + value

    def flush(self) -> dict[str, float]:
        """Means since the last flush."""
        figures = self._figures(self._window)
        self._window.clear()
        return figures

    def describe(self, steps_left: int) -> str:
        figures = self._figures(self._recent)
        parts = [f"loss {figures['loss']:.4g}"]
        if speed := figures.get("examples_per_second"):
            left = duration(steps_left * self._examples_per_step / speed)
            parts += [f"{speed:.1f} images/s", f"{left} left"]
        if "input_wait" in figures:
            parts.append(f"{figures['input_wait']:.0%} waiting for input")
        return "  ".join(parts)

    def _figures(self, sums: dict[str, float]) -> dict[str, float]:
        figures = {name: sums[name] / sums["steps"] for name in self._losses}
        if seconds := sums.get("seconds"):
            figures["examples_per_second"] = sums["timed steps"] * self._examples_per_step / seconds
            if "waiting" in sums:
                figures["input_wait"] = sums["waiting"] / seconds
        return figures
