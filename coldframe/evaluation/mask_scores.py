"""COCO's figures for masks, beside those for the same objects' boxes."""

from collections.abc import Mapping

from coldframe.console import Table
from coldframe.errors import plural
from coldframe.evaluation.base import Scores
from coldframe.evaluation.box_scores import (
    FIGURES,
    STANDARD_CAP,
    Images,
    ImageTruth,
    score_boxes,
    score_objects,
)

PREFIX = "mask_"
MASK_FIGURES = [PREFIX + name for name in FIGURES]


def for_masks(truth: ImageTruth) -> ImageTruth:
    """An object that has only a box excuses any mask within that, as a crowd does."""
    return truth._replace(is_crowd=truth.is_crowd | truth.lacks_mask)


def score_masks(
    images: Images, names: Mapping[int, str], max_detections: int = STANDARD_CAP
) -> Scores:
    """A detection's size is that of its mask, as in COCO's results without boxes."""
    boxes = score_boxes(images, names, max_detections)
    own = score_objects([(for_masks(t), found) for t, found in images], names, max_detections)
    rows = [(key, own.metrics[key], boxes.metrics[key], said) for key, said in FIGURES.items()]
    title = f"COCO scores over {plural(len(images), 'image')}"
    tables = [Table(title, ["Figure", "Masks", "Boxes", "Meaning"], rows)]
    for table in boxes.tables[1:]:
        by_class = [(name, n, own.metrics[f"AP/{name}"], ap) for name, n, ap in table.rows]
        tables.append(Table(table.title, ["Class", "Objects", "Masks", "Boxes"], by_class))
    notes = boxes.notes
    if lacking := sum(int((t.lacks_mask & t.is_counted).sum()) for t, _ in images):
        notes.append(f"The scores of masks leave out {plural(lacking, 'object')} without one.")
    metrics = {PREFIX + name: value for name, value in own.metrics.items()}
    return Scores(metrics | boxes.metrics, tables, notes)
