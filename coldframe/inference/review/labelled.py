"""Ranks the likely mistakes in a split's labels."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from coldframe.drawing import crops, html
from coldframe.engine.learner import Learner
from coldframe.engine.validation import ValidationPass, example_name
from coldframe.errors import ConfigError, plural
from coldframe.evaluation.suspects import Reviewer, Suspect
from coldframe.inference.review.sheets import PICTURES, write_sheets
from coldframe.tasks.base import Task

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
COLUMNS = ["kind", "score", "label", "suggested", *_CORNERS]
COLUMNS += (*(f"suggested_{name}" for name in _CORNERS), "reason")


class _Place(NamedTuple):
    file: bytes
    record: int
    name: str


def _place(example: Any) -> _Place:
    return _Place(example["file"], int(example["record"]), example_name(example))


def reviewer_of(task: Task[Any]) -> Reviewer:
    if (reviewer := task.build_reviewer()) is None:
        raise ConfigError(
            "review is for detectors and classifiers. For this task, see the worst examples in the "
            "run's report.html."
        )
    return reviewer


def review_labels(learner: Learner, out: str, title: str) -> str:
    """Of the learner's validation data. Gives a sentence on what was found."""
    reviewer, places = reviewer_of(learner.task), []

    def observe(example: Any, prediction: Any) -> None:
        places.append(_place(example))
        reviewer.update(example, prediction)

    found = reviewer.suspects(
        ValidationPass(learner).run(observe=observe, is_bare=True).scores.metrics
    )
    found.sort(key=lambda one: -one.score)
    kinds = ", ".join(f"{kind} {n:,}" for kind, n in Counter(s.kind for s in found).most_common())
    said = f"{plural(len(found), 'suspect')} in {plural(len(places), 'image')}"
    said += f": {kinds}." if kinds else "."
    about = f"{said} Many are the model's own errors, so stop where the rows cease to be right."
    about += f" {crops.LEGEND}" * any(one.box or one.suggested_box for one in found)
    rows = [_row(places[one.example].name, one) for one in found]
    figures = dict(_figures(learner.task, found[:PICTURES], places))
    write_sheets(out, title, about, COLUMNS, rows, [figures[rank] for rank in sorted(figures)])
    return said


def _row(name: str, one: Suspect) -> list[Any]:
    own = one.box or one.suggested_box
    corners = [value for box in (own, one.suggested_box) for value in box or [""] * 4]
    return [name, one.kind, round(one.score, 3), one.label, one.suggested, *corners, one.reason]


def _figures(
    task: Task[Any], suspects: Sequence[Suspect], places: Sequence[_Place]
) -> Iterator[tuple[int, str]]:
    """Each with its rank. The data is read again, so that no image is held meanwhile."""
    wanted = defaultdict(list)
    for rank, one in enumerate(suspects, 1):
        wanted[places[one.example]].append((rank, one))
    if not wanted:
        return
    reader = task.build_reader(task.config.validation_data)
    for example in reader.examples():
        if (place := _place(tf.nest.map_structure(lambda v: v.numpy(), example))) in wanted:
            with tf.device("CPU:0"):
                image = reader.decoder.traced_load(example)["image"].numpy()
        for rank, one in wanted.pop(place, ()):
            both = (
                (one.box, crops.LABEL),
                (one.suggested_box, crops.MODEL if one.suggested else crops.LABEL),
            )
            picture = crops.close_up(
                image, [(box, colour) for box, colour in both if box], one.others
            )
            heading = f"{rank}. {one.kind.capitalize()}: {one.label or one.suggested}"
            yield rank, html.figure(picture, f"{one.reason} {place.name}", heading)
        if not wanted:
            return
