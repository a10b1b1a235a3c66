"""Plots, as PNG bytes."""

import io
import warnings
from collections.abc import Mapping, Sequence

import matplotlib
from matplotlib.figure import Figure

MAX_BARS = 30
COLOUR = "#3b6ea5"


def plot_statistics(
    bars: Mapping[str, Mapping[str, int]], histograms: Mapping[str, Sequence[float]]
) -> bytes:
    """Bar charts of the most common names, then histograms, three to a row."""
    total = len(bars) + len(histograms)
    columns, rows = min(total, 3), -(-total // 3)
    # A class named "$5" is not a formula.
    with matplotlib.rc_context({"text.parse_math": False}):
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
        return figure_bytes(figure)


def figure_bytes(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="png", dpi=90)
    return buffer.getvalue()
