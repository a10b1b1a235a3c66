import pytest
import yaml

from coldframe import ConfigError, get_experiment
from coldframe.configs.compare import differences, flatten
from tests.support import start


def test_golden_configs_and_generated_pages_match_the_code():
    process = start("tools/generate.py", "--check")
    assert (process.communicate()[0], process.returncode) == ("", 0)


def test_the_coco_recipe_has_model_gardens_values_wherever_keys_are_shared(shared):
    theirs = yaml.safe_load((shared / "garden_yaml/dump_retinanet_resnetfpn_coco.yaml").read_text())
    ours = get_experiment("retinanet_coco").as_dict()
    common = flatten(theirs).keys() & flatten(ours).keys()
    assert len(common) > 90
    assert common & differences(theirs, ours).keys() == {
        "runtime.distribution_strategy",
        "runtime.mixed_precision_dtype",
        "task.annotation_file",
        "task.init_checkpoint",
        "trainer.best_checkpoint_metric_comp",
        "trainer.validation_steps",
    }


@pytest.mark.parametrize(
    ("recipe", "file", "key", "value"),
    [
        (
            "retinanet_resnetfpn_coco",
            "dump_retinanet_resnetfpn_coco",
            "trainer.validation_steps",
            625,
        ),
        ("retinanet_coco", "resnet50fpn_coco_tfds_tpu", "task.train_data.tfds_name", "coco/2017"),
        ("retinanet_coco", "resnet50fpn_coco_tpu4x4_benchmark", "trainer.validation_steps", 156),
        ("retinanet_mobile_coco", "coco_mobilenetv2_tpu", "runtime.distribution_strategy", "tpu"),
    ],
)
def test_model_gardens_files_load_unchanged(shared, logged, recipe, file, key, value):
    config = get_experiment(recipe, [shared / f"garden_yaml/{file}.yaml"])
    assert flatten(config.as_dict())[key] == value
    assert len(logged) == file.startswith("dump")


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("dump_retinanet_mobile_coco", "SpineNet"),
        ("coco_spinenet49_gpu_multiworker_mirrored", "SpineNet"),
        ("coco_mobiledetcpu_tpu", "MobileDet"),
    ],
)
def test_other_backbones_are_refused_by_name(shared, file, name):
    with pytest.raises(ConfigError, match=f"{name}.* is not built in.*garden/"):
        get_experiment("retinanet_mobile_coco", [shared / f"garden_yaml/{file}.yaml"])


def test_an_unsupported_key_loads_only_at_its_default():
    key = "task.model.backbone.resnet.se_ratio"
    assert get_experiment("retinanet_coco", overrides=f"{key}=0") == get_experiment(
        "retinanet_coco"
    )
    with pytest.raises(ConfigError, match=r"se_ratio .* Only the plain ResNet"):
        get_experiment("retinanet_coco", overrides=f"{key}=0.25")
