"""Plots, as PNG bytes or SVG markup."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coldframe.console import Plot, printable

MAX_BARS = 30
COLOUR = "#3b6ea5"
# A class named "$5" is not a formula.
_SETTINGS: Any = {"text.parse_math": False, "svg.fonttype": "none"}
_METADATA = ("Creator", "Date", "Format", "Type")


def plot_statistics(
    bars: Mapping[str, Mapping[str, int]], histograms: Mapping[str, Sequence[float]]
) -> bytes:
    """Bar charts of the most common names, then histograms, three to a row."""
    total = len(bars) + len(histograms)
    columns, rows = min(total, 3), -(-total // 3)
    with matplotlib.rc_context(_SETTINGS):
        figure = Figure(figsize=(4.6 * columns, 4.2 * rows), layout="constrained")
        panels = (figure.add_subplot(rows, columns, index + 1) for index in range(total))
        for (title, counts), axes in zip(bars.items(), panels, strict=False):
            top = sorted(counts, key=lambda name: -counts[name])[:MAX_BARS]
            axes.barh(range(len(top)), [counts[name] for name in top], color=COLOUR)
            axes.set_yticks(range(len(top)), [name[:30] for name in top], fontsize=8)
            axes.invert_yaxis()
            axes.set_title(title if len(top) == len(counts) else f"{title} (top {MAX_BARS})")
        for (title, values), axes in zip(histograms.items(), panels, strict=False):
            axes.hist(values, bins=30, color=COLOUR)
            axes.set_title(title)
        return _saved(figure, "png")


def plot_lines(plots: Sequence[Plot]) -> bytes:
    """The plots side by side."""
    with matplotlib.rc_context(_SETTINGS):
        figure = Figure(figsize=(6.4 * len(plots), 4.6), layout="constrained")
        for index, plot in enumerate(plots):
            _draw(plot, figure.add_subplot(1, len(plots), index + 1))
        return _saved(figure, "png")


def svg(plot: Plot) -> str:
    """An element for a page, whose labels stay text in the reader's own fonts."""
    with matplotlib.rc_context(_SETTINGS):
        figure = Figure(figsize=(5.6, 3.6))
        figure.subplots_adjust(0.12, 0.14, 0.98, 0.91)
        _draw(plot, figure.add_subplot())
        markup = _saved(figure, "svg", metadata=dict.fromkeys(_METADATA)).decode()
    return markup[markup.index("<svg") :]


def _draw(plot: Plot, axes: Axes) -> None:
    lines = {name: line for name, line in plot.lines.items() if len(line[0])}
    drawn = [axes.plot(x, y, marker="o" if len(x) < 12 else "", ms=4)[0] for x, y in lines.values()]
    axes.set(title=plot.title, xlabel=plot.x_label, ylabel=plot.y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if drawn:
        axes.legend(drawn, [printable(name)[-40:] for name in lines], fontsize=8)


def _saved(figure: Figure, format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=format, dpi=90, **options)
    return buffer.getvalue()
