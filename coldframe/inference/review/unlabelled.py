"""Ranks images without labels by how unsure the model is of them."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from coldframe.console import log
from coldframe.datasets import likeness
from coldframe.drawing import crops, html
from coldframe.errors import DataError, plural
from coldframe.inference.predictor import BATCH_SIZE, Predictor
from coldframe.inference.review.labelled import reviewer_of
from coldframe.inference.review.sheets import PICTURES, write_sheets
from coldframe.inference.sources import Inputs
from coldframe.inference.stream import Stages
from coldframe.progress import progress
from coldframe.tasks.serving import SHOWN_FROM

ABOUT = "The model is least sure of the first. Near-duplicates of an earlier image come last."


def rank_images(predictor: Predictor, inputs: Sequence[str], out: str, title: str) -> str:
    """Gives a sentence on what was done."""
    reviewer, source = reviewer_of(predictor.task), Inputs(predictor, inputs, out)
    stages = Stages(predictor, BATCH_SIZE)
    rows: list[list[Any]] = []
    thumbnails: list[bytes] = []
    with progress("predicting", source.total) as update:
        for number, (item, [prediction]) in enumerate(stages.results(source.read(log.warning))):
            score, reason = reviewer.doubt(prediction)
            rows.append([item.name, item.origin.get("frame", ""), round(score, 4), reason])
            thumbnails.append(likeness.thumbnail(Image.fromarray(item.image)))
            update(number + 1)
    if not rows:
        raise DataError(f"{', '.join(inputs)}: no image could be read.")
    order = sorted(range(len(rows)), key=lambda number: -rows[number][2])
    copies = {
        order[at]: order[like[0]] for at, like in likeness.alike([thumbnails[n] for n in order])
    }
    for number, first in copies.items():
        rows[number][3] += f"; a near-duplicate of {_name(rows[first])}"
    order.sort(key=copies.__contains__)
    pictures = dict(_pictures(stages, source, set(order[:PICTURES])))
    figures = [
        html.figure(pictures[number], rows[number][3], f"{rank}. {_name(rows[number])}")
        for rank, number in enumerate(order[:PICTURES], 1)
        if number in pictures
    ]
    write_sheets(out, title, ABOUT, ["frame", "score", "reason"], [rows[n] for n in order], figures)
    return f"{plural(len(rows), 'image')}, with those to label first at the top."


def _name(row: Sequence[Any]) -> str:
    name, frame, *_ = row
    return f"{name}" if frame == "" else f"{name}, frame {frame}"


def _pictures(
    stages: Stages, source: Inputs, numbers: Collection[int]
) -> Iterator[tuple[int, np.ndarray]]:
    """Each with its number. They are read and predicted again, so that none is held meanwhile."""
    items = itertools.islice(source.read(lambda fault: None), max(numbers) + 1)
    results = stages.results(item for number, item in enumerate(items) if number in numbers)
    # Stopping short of their end keeps the notes on the inputs from being logged again.
    for number, (item, [prediction]) in zip(sorted(numbers), results, strict=False):
        shown = prediction | {SHOWN_FROM: stages.confident * 2 / 3}
        drawn = stages.predictor.task.draw({"image": item.image}, shown)
        yield number, crops.close_up(item.image if drawn is None else drawn, [])
