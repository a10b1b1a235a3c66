"""Where a detector goes wrong: precision against recall, the best threshold, and confusions."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from coldframe.console import Plot, Table
from coldframe.evaluation.base import Scores
from coldframe.evaluation.box_scores import MATCH_IOU, Detections, Images, ImageTruth, overlaps

CONFIDENT = 0.3
"""The score from which a detection is drawn, and counts as an error, unless a better is known."""
BEST_THRESHOLD = "best_threshold"
"""The figure that tells the score with the best F1."""
CURVES_SHOWN, CLASSES_SHOWN, POINTS = 10, 24, 200
SPURIOUS, IGNORED = -1, -2


def match(truth: ImageTruth, found: Detections, *, same_class: bool = True) -> np.ndarray:
    """For each detection its object, or SPURIOUS, or IGNORED on a crowd or a difficult object.

    The best scores choose first.
    """
    overlap = overlaps(found, truth)
    here, there = np.nonzero(overlap >= MATCH_IOU)
    is_other = found.classes[here] != truth.classes[there]
    # The right class has first pick, so that a second guess is spurious rather than a confusion.
    order = np.lexsort([-overlap[here, there], here, -found.scores[here], is_other])
    pairs = (values[order].tolist() for values in (here, there, is_other))
    result, is_counted, taken = [SPURIOUS] * len(found.scores), truth.is_counted.tolist(), set()
    for index, own, differs in zip(*pairs, strict=True):
        if result[index] >= 0 or own in taken:
            continue
        if is_counted[own] and not (differs and same_class):
            result[index] = own
            taken.add(own)
        elif not differs:
            result[index] = IGNORED
    return np.array(result, int)


def errors(truth: ImageTruth, found: Detections) -> float:
    """Missed objects plus spurious detections, among the confident ones."""
    matches = match(truth, found.only(found.scores >= CONFIDENT))
    return float(truth.is_counted.sum() - (matches >= 0).sum() + (matches == SPURIOUS).sum())


def add_analysis(scores: Scores, images: Images, names: Mapping[int, str]) -> None:
    """Adds the report's plots and tables, all at an IoU of 0.5."""
    objects = Counter(c for truth, _ in images for c in truth.classes[truth.is_counted].tolist())
    if not objects or not any(len(found.scores) for _, found in images):
        return
    matches = np.concatenate([match(truth, found) for truth, found in images])
    found = Detections.joined(found for _, found in images)
    order = np.argsort(-found.scores, kind="stable")
    order = order[matches[order] != IGNORED]
    if not len(order):
        return
    is_right, classes, score = matches[order] >= 0, found.classes[order], found.scores[order]

    recall, precision = _curve(is_right, objects.total())
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    # A threshold cannot fall between equal scores.
    best = int(np.where(np.append(score[1:] < score[:-1], True), f1, -1).argmax())
    row = [float(values[best]) for values in (score, f1, precision, recall)]
    if f1[best]:
        scores.metrics[BEST_THRESHOLD] = row[0]
    columns = ["threshold", "F1", "precision", "recall"]
    scores.details.append(Table("The score threshold with the best F1", columns, [row]))
    scores.details.append(_confusion(images, names, objects, float(score[best])))

    curves = {"all classes": _thinned(recall, precision)}
    for id, count in objects.most_common(CURVES_SHOWN):
        curves[f"{names.get(id, id)} ({count})"] = _thinned(*_curve(is_right[classes == id], count))
    scores.plots.append(Plot("Precision and recall at IoU 0.5", "recall", "precision", curves))
    by_score = {"F1": f1, "precision": precision, "recall": recall}
    lines = {name: _thinned(score, values) for name, values in by_score.items()}
    scores.plots.append(Plot("By score threshold", "threshold", "", lines))


def _confusion(
    images: Images, names: Mapping[int, str], objects: Counter[int], threshold: float
) -> Table:
    pairs: Counter[tuple[int | None, int | None]] = Counter()
    for truth, everything in images:
        found = everything.only(everything.scores >= threshold)
        matches = match(truth, found, same_class=False)
        is_missed, true = truth.is_counted.copy(), truth.classes.tolist()
        is_missed[matches[matches >= 0]] = False
        both = zip(matches.tolist(), found.classes.tolist(), strict=True)
        pairs.update((true[at] if at >= 0 else None, id) for at, id in both if at != IGNORED)
        pairs.update((id, None) for id in truth.classes[is_missed].tolist())
    ids = sorted({id for pair in pairs for id in pair if id is not None}, key=lambda i: -objects[i])
    shown = sorted(ids[:CLASSES_SHOWN])
    labels = [names.get(id, str(id)) for id in shown] + ["(others)"] * (len(ids) > len(shown))
    place: dict[int | None, int] = dict.fromkeys(ids, len(shown))
    place |= {id: index for index, id in enumerate(shown)} | {None: len(labels)}
    matrix = np.zeros((len(labels) + 1,) * 2, int)
    for (labelled, predicted), count in pairs.items():
        matrix[place[labelled], place[predicted]] += count
    rows = [[label, *matrix[at].tolist()] for at, label in enumerate([*labels, "(spurious)"])]
    title = f"Confusion from a score of {threshold:.3f}"
    return Table(title, ["true \\ predicted", *labels, "(missed)"], rows, is_matrix=True)


def _curve(is_right: np.ndarray, objects: int) -> tuple[np.ndarray, np.ndarray]:
    right = np.cumsum(is_right)
    return right / objects, right / np.arange(1, len(right) + 1)


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[list[float], list[float]]:
    """Denser at the start, where the confident detections are."""
    places = np.geomspace(1, len(x), POINTS) if len(x) else np.zeros(0)
    kept = np.unique(places.round().astype(int) - 1)
    return x[kept].tolist(), y[kept].tolist()
