"""Ranks images without labels by how unsure the model is of them."""

import heapq
from collections.abc import Sequence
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
    pictures: list[tuple[float, int, np.ndarray]] = []
    with progress("predicting", source.total) as update:
        for number, (item, [prediction]) in enumerate(stages.results(source.read(log.warning))):
            score, reason = reviewer.doubt(prediction)
            rows.append([item.name, item.origin.get("frame", ""), round(score, 4), reason])
            thumbnails.append(likeness.thumbnail(Image.fromarray(item.image)))
            entry = round(score, 4), -number
            if len(pictures) < PICTURES or entry > pictures[0][:2]:
                shown = prediction | {SHOWN_FROM: stages.confident * 2 / 3}
                drawn = predictor.task.draw({"image": item.image}, shown)
                add = heapq.heappush if len(pictures) < PICTURES else heapq.heapreplace
                add(pictures, (*entry, crops.close_up(item.image if drawn is None else drawn, [])))
            update(number + 1)
    if not rows:
        raise DataError(f"{', '.join(inputs)}: no image could be read.")
    order = sorted(range(len(rows)), key=lambda number: -rows[number][2])
    copies = {
        order[at]: order[like[0]] for at, like in likeness.alike([thumbnails[n] for n in order])
    }
    for number, first in copies.items():
        rows[number][3] += f"; a near-duplicate of {rows[first][0]}"
    order.sort(key=copies.__contains__)
    drawn_of, figures = {-number: picture for _, number, picture in pictures}, []
    for rank, number in enumerate(order, 1):
        if number not in drawn_of:
            break
        name, frame, _, reason = rows[number]
        heading = f"{rank}. {name}" + f", frame {frame}" * (frame != "")
        figures.append(html.figure(drawn_of[number], reason, heading))
    write_sheets(out, title, ABOUT, ["frame", "score", "reason"], [rows[n] for n in order], figures)
    return f"{plural(len(rows), 'image')}, with those to label first at the top."
