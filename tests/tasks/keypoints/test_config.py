import pytest

import coldframe
from coldframe.errors import ConfigError
from tests.tasks.keypoints import samples


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"skeleton.flip_pairs": [["left_ear", "rihgt_ear"]]},
            'task.skeleton.flip_pairs.0 has "rihgt_ear".*Did you mean right_ear',
        ),
        ({"skeleton.flip_pairs": [[1, 5]]}, 'flip_pairs.0 has "5"'),
        ({"skeleton.flip_pairs": [[1, 2], [2, 3]]}, 'flip_pairs has "right_ear" twice'),
        ({"skeleton.edges": [["nose"]]}, "edges.0 must name two parts"),
        ({"skeleton.sigmas": [0.1]}, "skeleton.sigmas has 1 values for 5 parts"),
        ({"heatmaps.sigmas": [1, 2]}, "heatmaps.sigmas has 2 values for 5 parts"),
        ({"heatmaps.sigmas": 0.026}, "scale_sigmas_by_area"),
        ({"model.input_size": [30, 32, 3]}, r"multiples of 4, such as \[32, 32, 3\]"),
        ({"model.network.hourglass.num_stacks": 1}, "needs two stacks"),
        ({"losses.heatmap_loss": "softmax"}, "needs heatmap_loss: squared_error"),
        ({"init_checkpoint": "imagenet"}, "an hourglass has no such backbone"),
    ],
)
def test_settings_that_do_not_fit_are_refused_by_key(change, words):
    with pytest.raises(ConfigError, match=words):
        samples.task("", change)


def test_pairs_may_be_indices():
    skeleton = samples.experiment("", {"skeleton.flip_pairs": [[0, 4]]}).task.skeleton
    assert skeleton.mirror_order == [4, 1, 2, 3, 0]


def test_only_the_coco_recipes_assume_a_skeleton():
    tasks = [coldframe.get_experiment(f"keypoints_{n}").task for n in ("resnet_coco", "small")]
    assert coldframe.get_task(tasks[0]).skeleton.mirror_order[:5] == [0, 2, 1, 4, 3]
    with pytest.raises(ConfigError, match=r"task\.skeleton is not set"):
        coldframe.get_task(tasks[1]).build_model()
