"""The loader, offline. `benchmarks/detr_parity.py` compares real weights with transformers."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file

import coldframe
from coldframe.configs.class_table import set_classes
from coldframe.engine.weights.initial import initialise
from coldframe.errors import UserError
from tests.rectangles import rectangle_data
from tests.tasks.detr.samples import experiment
from tests.torch_names import resnet18_state

BACKBONE = "model.backbone.conv_encoder.model."
RESNET = {"task.model.backbone": {"type": "resnet", "resnet.model_id": 18}}
WHOLE = "task.model.level=5,task.model.num_queries=100,task.model.input_size=[32,32,3]"
PAIR = "kernel", "bias"


@pytest.fixture(scope="module")
def state():
    """Random values under transformers' names, for a width of 16 and COCO's classes."""
    layers = {"class_labels_classifier": (92, 16), "model.input_projection": (16, 512, 1, 1)}
    layers |= {f"bbox_predictor.layers.{n}": (4 if n == 2 else 16, 16) for n in range(3)}
    layers["model.decoder.layernorm"] = (16,)
    for layer in ("model.encoder.layers.0", "model.decoder.layers.0", "model.decoder.layers.1"):
        for part in ["self_attn", *["encoder_attn"] * ("decoder" in layer)]:
            layers |= {f"{layer}.{part}.{of}_proj": (16, 16) for of in ("q", "k", "v", "out")}
            layers[f"{layer}.{part}_layer_norm"] = (16,)
        layers |= {f"{layer}.fc1": (16, 16), f"{layer}.fc2": (16, 16)}
        layers[f"{layer}.final_layer_norm"] = (16,)
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    shapes["model.query_position_embeddings.weight"] = (100, 16)
    random = np.random.default_rng(0)
    values = {name: random.random(shape, "float32") for name, shape in shapes.items()}
    return values | {BACKBONE + name: value for name, value in resnet18_state().items()}


def started(state, folder, recipe):
    """The weights of a model for motorbikes and helmets, once it has taken `state`."""
    save_file(state, path := folder / "model.safetensors")
    config = recipe(rectangle_data(folder), RESNET, {"task.init_checkpoint": f"detr:{path}"}).task
    set_classes(config, {1: "motorbike", 2: "helmet"}, "the test")
    task = coldframe.get_task(config)
    task.resolve()
    initialise(model := task.build_model(), task)
    return {name: weight.numpy() for name, weight in coldframe.named_weights(model).items()}


def test_every_weight_finds_its_place_and_a_known_class_keeps_its_own(state, tmp_path):
    ours = started(state, tmp_path, lambda *more: experiment(*more, WHOLE))
    theirs = {value.flat[0] for value in state.values()}
    assert {name for name, value in ours.items() if value.flat[0] not in theirs} == {
        f"head/{layer}/{name}" for layer in ("classes", "no_object", "box2") for name in PAIR
    }
    key = state["model.decoder.layers.1.encoder_attn.k_proj.weight"]
    assert_array_equal(ours["decoder/decoder1/cross/key/kernel"], key.T)
    classes, boxes = state["class_labels_classifier.weight"], state["bbox_predictor.layers.2.bias"]
    assert_array_equal(ours["head/classes/kernel"][:, 0], classes[4])  # COCO's motorcycle.
    assert not np.isin(ours["head/classes/kernel"][:, 1], classes).any()
    assert_array_equal(ours["head/no_object/kernel"][:, 0], classes[91])
    x, y, width, height = boxes
    assert ours["head/box2/bias"].tolist() == [y, x, height, width]


def test_another_detector_takes_the_backbone(state, tmp_path):
    def recipe(*more):
        return coldframe.get_experiment("detector_small", overrides=[*more])

    ours = started(state, tmp_path, recipe)
    assert_array_equal(ours["backbone/stem_norm/beta"], state[f"{BACKBONE}bn1.bias"])


def test_a_plain_resnet_is_not_taken_for_detr(tmp_path):
    with pytest.raises(UserError, match=r"model\.safetensors: does not hold DETR's weights"):
        started(resnet18_state(), tmp_path, experiment)
