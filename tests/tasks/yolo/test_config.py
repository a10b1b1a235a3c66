import pytest

from coldframe import ConfigError, get_experiment
from coldframe.configs.loading.loader import to_yaml
from coldframe.tasks.yolo.config import at_level

FREE = "task.model.detection_generator.box_type=anchor_free,task.model.anchor_boxes.level_limits"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("task.model.input_size=[300,420,3]", r"largest stride, 32. Try \[288, 416, 3\]"),
        ("task.model.backbone.darknet.min_level=4", r"holds 9 anchors, but levels \[4, 5\].* 6"),
        ("task.model.anchor_boxes.anchors_per_scale=2", "holds 9 anchors"),
        ("task.model.anchor_boxes.boxes=[{box: [3]}]", r"must be \[width, height\]"),
        ("task.model.min_level=6", "must not pass max_level"),
        ("task.model.loss.iou_normalizer={3: 1, 5: 1}", "no value for level 4"),
        ("task.model.loss.iou_normalizer={al: 1}", "Did you mean all"),
        ("task.model.detection_generator.scale_xy=0.5", "must be at least 1"),
        ("task.model.anchor_boxes.level_limits=[64,128]", "box_type must be anchor_free"),
        (f"{FREE}=[128,64]", "must hold 2 rising sizes"),
        (f"{FREE}=[64]", "must hold 2 rising sizes"),
        ("task.train_data.parser.label_format=dense", "must be sparse for training"),
        ("task.validation_data.parser.label_format=dense", "letter_box must be true"),
        ("task.train_data.parser.mosaic.aug_scale_min=3", "must not pass aug_scale_max"),
        ("task.train_data.parser.mosaic.mosaic9_frequency=0.2", "four images"),
        ("task.model.anchor_boxes.generate_anchors=true", "anchors to auto"),
    ],
)
def test_settings_that_cannot_work_are_refused(override, message):
    with pytest.raises(ConfigError, match=message):
        get_experiment("yolo_darknet", overrides=override)


@pytest.mark.parametrize(
    ("file", "recipe", "levels", "scales", "weights"),
    [
        ("yolov4_512_tpu", "yolo_darknet", [3, 4, 5], [1.2, 1.1, 1.05], [1, 1, 1]),
        ("yolov4_tiny_416_tpu", "yolo_darknet", [4, 5], [1.05, 1.05], [1, 1]),
        ("dump_yolo_darknet", "yolo_darknet", [3, 4, 5], [1, 1, 1], [1, 1, 1]),
        ("yolo_csp_640_tpu", "scaled_yolo", [3, 4, 5], [2, 2, 2], [2.8, 0.7, 0.28]),
    ],
)
def test_model_gardens_files_load(shared, tmp_path, file, recipe, levels, scales, weights):
    config = get_experiment(recipe, shared / "garden_yaml" / f"{file}.yaml")
    model = config.task.model
    assert list(model.levels) == levels
    assert [at_level(model.detection_generator.scale_xy, level) for level in levels] == scales
    assert [at_level(model.loss.object_normalizer, level) for level in levels] == weights
    (tmp_path / "params.yaml").write_text(to_yaml(config))
    assert get_experiment(config_files=tmp_path / "params.yaml") == config
