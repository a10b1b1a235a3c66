import numpy as np
import pytest
from scipy import stats

from coldframe.console import Table
from coldframe.engine.runs.comparison import Run, verdicts
from coldframe.evaluation.advice import from_history
from coldframe.evaluation.base import Resampling, Scores
from coldframe.evaluation.box_certainty import add_certainty
from coldframe.evaluation.box_scores import Detections, ImageTruth, mask_column, score_boxes
from coldframe.evaluation.intervals import add_intervals
from coldframe.evaluation.mask_scores import score_masks
from coldframe.records import masks
from coldframe.records.classes import ClassTable
from coldframe.tasks.classifier.evaluator import ClassEvaluator, weighted_average_precision
from coldframe.tasks.segmenter.decoder import ENCODED, TABLE
from coldframe.tasks.segmenter.evaluator import PixelEvaluator
from tests.evaluation.simulated import image, scored
from tests.tasks.segmenter.samples import png

CLASSES = ClassTable.compact({0: "cat", 1: "dog", 2: "owl"})


def mean_of(values, keys=None):
    keys = keys or [f"image {n}" for n in range(len(values))]
    table = Table("", ["Figure", "Score", "Meaning"], [("accuracy", values.mean(), "right")])
    scores = Scores({"accuracy": values.mean()}, [table])
    resampled = lambda counts: {"accuracy": counts @ values / len(values)}  # noqa: E731
    scores.resampling = Resampling(keys, resampled, [("Score", "")])
    return scores, add_intervals(scores)


def test_counting_an_image_twice_is_scoring_it_twice():
    random = np.random.default_rng(0)
    images = [image(random, crowds=0.1) for _ in range(30)]
    images[0] = image(random, strays=400)  # Past COCO's cap.
    counts = random.integers(0, 3, (4, 30))
    figures = scored(images).resampling.figures(counts.astype(np.float32))
    for at, row in enumerate(counts):
        copies = [one for one, count in zip(images, row, strict=True) for _ in range(count)]
        expected = score_boxes(copies, {}).metrics
        assert {name: own[at] for name, own in figures.items()} == pytest.approx(
            {name: expected[name] for name in ("AP", "AP50", "AP75", "AP/1", "AP/2", "AP/3")}, 1e-5
        )


def class_scores(seeds, is_multilabel=False):
    evaluator = ClassEvaluator(CLASSES, 2, is_multilabel=is_multilabel)
    for seed in seeds:
        random = np.random.default_rng(seed)
        truth = np.flatnonzero(random.random(3) < 0.5) if is_multilabel else [seed % 3]
        found = random.random(3).round(1) if seed else np.full(3, np.nan)
        evaluator.update({"groundtruth_outputs": truth}, {"probabilities": found})
    return evaluator.result()


def pixel_scores(seeds):
    evaluator = PixelEvaluator(CLASSES)
    for seed in seeds:
        truth, found = np.random.default_rng(seed).integers(0, 3, (2, 4, 6), np.uint8)
        example = {ENCODED: png(truth), TABLE: np.arange(3)}
        evaluator.update(example, {"label_image": found, "logits": 0 if seed else np.nan})
    return evaluator.result()


def mask_scores(seeds):
    images, boxes, ids = [], np.float64([[0, 0, 12, 8]] * 2), np.array([1, 2])
    for seed in seeds:
        random = np.random.default_rng(seed)
        true = random.random((2, 8, 12)) < 0.5
        found = true ^ (random.random(true.shape) < random.uniform(0, 0.4))
        true, found = (mask_column(map(masks.of_pixels, own)) for own in (true, found))
        truth = ImageTruth(boxes, ids, np.full(2, 48.0), np.zeros(2, bool), masks=true)
        images.append((truth, Detections(boxes, ids, random.random(2), found)))
    add_certainty(scores := score_masks(images, {}), images, list(map(str, seeds)), {}, 100)
    return scores


@pytest.mark.parametrize(
    ("score", "main"),
    [
        (class_scores, "accuracy"),
        (lambda seeds: class_scores(seeds, is_multilabel=True), "mAP"),
        (pixel_scores, "mean_iou"),
        (mask_scores, "mask_AP"),
    ],
)
def test_every_evaluator_counts_an_image_twice_as_it_scores_it_twice(score, main):
    counts = np.random.default_rng(0).multinomial(18, [1 / 18] * 18, 3)
    figures = score(range(18)).resampling.figures(counts.astype(np.float32))
    assert np.ptp(figures[main]) > 0
    for at, row in enumerate(counts):
        expected = score(np.repeat(range(18), row)).metrics
        assert {name: own[at] for name, own in figures.items()} == pytest.approx(
            {name: expected[name] for name in figures}, 1e-5
        )


def test_an_interval_after_two_figures_says_whose_it_is():
    add_intervals(scores := class_scores(range(18)))
    assert scores.tables[0].columns[2] == "95% interval"
    assert scores.tables[1].columns[-3:] == ["Precision", "Recall", "95% interval of Recall"]


def test_a_classifiers_weighted_precision_is_that_on_paper():
    # Ranked: right, wrong twice, right. The precisions are 1/1 and 2/4.
    is_true, scores = np.array([False, True, True]), np.array([0.6, 0.9, 0.3])
    assert weighted_average_precision(is_true, scores, np.array([[2.0, 1, 1]])) == pytest.approx(
        [0.75]
    )


def test_the_interval_of_a_share_is_the_binomials():
    scores, _ = mean_of(np.arange(400) < 280)
    low, high = scores.metrics["accuracy_low"], scores.metrics["accuracy_high"]
    assert [low, high] == pytest.approx(
        np.divide(stats.binom.interval(0.95, 400, 0.7), 400), abs=0.006
    )
    assert scores.tables[0].rows == [["accuracy", 0.7, f"{low:.3f} to {high:.3f}", "right"]]


@pytest.mark.slow
def test_the_interval_covers_a_known_ap():
    random = np.random.default_rng(1)
    known, covered = score_boxes([image(random) for _ in range(20_000)], {}).metrics["AP"], 0
    for _ in range(100):
        add_intervals(scores := scored([image(random) for _ in range(70)]))
        covered += scores.metrics["AP_low"] <= known <= scores.metrics["AP_high"]
    assert 90 <= covered <= 98


def test_a_paired_test_sees_a_small_steady_gain_but_not_noise():
    random = np.random.default_rng(0)
    base, keys = random.random(100), [f"image {n}" for n in range(100)]
    noise = random.normal(0, 0.1, 100)

    def run(name, values, keys):
        scores, draws = mean_of(values, keys)
        return Run(name, {}, [], scores.metrics, "accuracy", draws)

    steady = run("steady", (base + 0.01 + noise / 10)[::-1], keys[::-1])
    noisy = run("noisy", base + 0.01 + noise - noise.mean(), keys)
    other = run("other", base, [key.upper() for key in keys])
    said = verdicts([run("first", base, keys), steady, noisy, other, steady._replace(draws=None)])
    assert said[0].endswith("They really differ.") and "accuracy +0.010" in said[1]
    assert said[1].endswith("within noise.") and "different images" in said[2]
    assert "no resampled scores" in said[3]


@pytest.mark.parametrize(
    ("boxes", "classes", "kind"),
    [
        ([], [], "missed objects"),
        ([[100, 0, 20, 20]], [2], "wrong classes"),
        ([[100, 10, 20, 20]], [1], "loose boxes"),
        ([[0, 0, 20, 20], [0, 0, 20, 19], [100, 0, 20, 20]], [1, 1, 1], "duplicates"),
        ([[300, 300, 20, 20], [100, 0, 20, 20]], [1, 1], "detections on background"),
    ],
)
def test_lost_ap_goes_to_the_one_error_that_was_made(boxes, classes, kind):
    objects = np.float64([[0, 0, 20, 20], [100, 0, 20, 20], [200, 0, 20, 20]])
    truth = ImageTruth(objects, np.array([1, 1, 2]), np.full(3, 400.0), np.zeros(3, bool))
    found = np.float64([*boxes, objects[0], objects[2]])
    found = found[[*range(len(boxes)), -1]] if kind == "duplicates" else found
    ids = np.array([*classes, *([2] if kind == "duplicates" else [1, 2])])
    scores = scored([(truth, Detections(found, ids, np.linspace(0.9, 0.5, len(ids))))])
    gains = dict(scores.details[0].rows)
    assert gains.pop(kind) == pytest.approx(1 - scores.metrics["AP50"]) and not any(gains.values())
    assert scores.advice[0].startswith(f"{kind.capitalize()} cost {1 - scores.metrics['AP50']:.3f}")


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ([0.3, 0.4, 0.45, 0.5], ["still improving"]),
        ([0.3, 0.6, 0.55, 0.5], ["by heart"]),
        ([0.5] * 4, []),
    ],
)
def test_advice_follows_the_curve(values, said):
    line = {"AP": 0.5, "AP_low": 0.485, "AP_high": 0.515}
    advice = list(from_history("AP", True, ([10, 20, 30, 40], values), line))
    assert len(advice) == len(said) and all(map(str.__contains__, advice, said))
