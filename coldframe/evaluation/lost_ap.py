"""Where a detector's AP is lost, after TIDE (Bolya et al., 2020), and what to try about it."""

from collections.abc import Iterator, Mapping
from typing import Any

from coldframe.console import Table
from coldframe.evaluation.base import Scores

WORTH_SAYING, CAUSES_SAID = 0.02, 2
_KINDS = {
    "Miss": (
        "missed objects",
        "Label more images like the worst ones below, or raise task.model.input_size.",
    ),
    "Cls": (
        "wrong classes",
        "The confusion table names the pairs: label more of them, or merge them with "
        "`convert --rename`.",
    ),
    "Loc": (
        "loose boxes",
        "Train for longer or at a larger task.model.input_size.",
    ),
    "Both": ("loose boxes of a wrong class", "Train for longer."),
    "Dupe": ("duplicates", "Lower the threshold of NMS, and look for objects labelled twice."),
    "Bkg": (
        "detections on background",
        "They may be objects that nobody labelled, which `coldframe review` lists. If not, add "
        "images of that background.",
    ),
}


def add_lost_ap(scores: Scores, evaluation: Any, figures: Mapping[str, Any], noun: str) -> None:
    """From an evaluated COCOeval. Each gain is that of mending one kind of error alone."""
    gains = evaluation.tide_errors()["delta_ap"]
    named = {kind: name.replace("boxes", noun) for kind, (name, _) in _KINDS.items()}
    rows = [(name, float(gains[kind])) for kind, name in named.items()]
    scores.details.append(
        Table("Where AP50 is lost, over all scores", ["error", "AP50 without it rises by"], rows)
    )
    for kind in sorted(named, key=lambda kind: -gains[kind])[:CAUSES_SAID]:
        if gains[kind] >= WORTH_SAYING:
            cost = f"{named[kind].capitalize()} cost {gains[kind]:.3f} of AP50."
            scores.advice.append(f"{cost} {_KINDS[kind][1]}")
    scores.advice += _by_figures(figures, noun)


def _by_figures(metrics: Mapping[str, Any], noun: str) -> Iterator[str]:
    if metrics["AP75"] < metrics["AP50"] / 2 and metrics["AP50"] > 0.3:
        yield (
            f"AP50 is {metrics['AP50']:.3f} but AP75 only {metrics['AP75']:.3f}, so {noun} are in "
            "the right place but not tight. If that matters to you, train for longer."
        )
    small, larger = metrics["APs"], max(metrics["APm"] or 0, metrics["APl"] or 0)
    if small is not None and small < larger / 2 and larger > 0.2:
        yield (
            f"Small objects score AP {small:.3f}, and larger ones up to {larger:.3f}. Raise "
            "task.model.input_size, or set task.tile."
        )
