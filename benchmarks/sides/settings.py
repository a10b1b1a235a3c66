"""Overrides that both sides of a benchmark are given, key for key."""

import json
from typing import Any

BATCH, STEP_BATCH, SHUFFLE = 8, 4, 100
IMAGES_PER_TURN, PHOTOS_PER_TURN = 200, 32
SMALL_SIDE, SMALL_STEPS, THRESHOLD = 416, 10, 0.25
"""For the small detectors: their input, their steps in a turn, and the lowest score of a box."""
RECIPES = {"classes": "resnet_imagenet", "pixels": "seg_deeplabv3plus_pascal"}


def input_overrides(records: str, batch: int = BATCH) -> dict[str, Any]:
    data = {"input_path": records, "global_batch_size": batch, "shuffle_buffer_size": SHUFFLE}
    return {"task": {"train_data": data, "init_checkpoint": "", "annotation_file": ""}}


def whole_image_overrides(records: str, kind: str) -> dict[str, Any]:
    """For "classes" or "pixels". Each of the photographs has several of COCO's classes."""
    data = input_overrides(records)["task"]["train_data"]
    data |= {"is_multilabel": True} if kind == "classes" else {}
    return {"task": {"train_data": data, "init_checkpoint": "", "model": {"num_classes": 91}}}


def step_overrides(records: str) -> dict[str, Any]:
    """256 px in float32 on one device, at a learning rate that cannot diverge."""
    task = input_overrides(records, STEP_BATCH)["task"]
    task["train_data"]["dtype"] = "float32"
    task["validation_data"] = {"input_path": records}
    task["model"] = {"input_size": [256, 256, 3], "norm_activation": {"use_sync_bn": False}}
    warmup = {"linear": {"warmup_learning_rate": 0.0001, "warmup_steps": 20000}}
    return {
        "runtime": {"distribution_strategy": "one_device", "mixed_precision_dtype": "float32"},
        "task": task,
        "trainer": {"optimizer_config": {"warmup": warmup}},
    }


def mobilenet_launch(records: str, yaml_folder: str, model_dir: str) -> list[str]:
    """The flags of a run of one step."""
    overrides = step_overrides(records)
    overrides["trainer"] |= {"train_steps": 1, "steps_per_loop": 1, "summary_interval": 1}
    return [
        "--experiment=retinanet_mobile_coco",
        "--mode=train",
        f"--model_dir={model_dir}/mobilenet",
        f"--config_file={yaml_folder}/coco_mobilenetv2_tpu.yaml",
        f"--params_override={json.dumps(overrides)}",
    ]
