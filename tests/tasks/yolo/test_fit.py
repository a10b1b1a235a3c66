"""The docs' ONNX example, given YOLO's description, copies each of YOLO's ways to fit an image."""

import json
import types

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import coldframe
from coldframe.ops.images import ImageInfo
from tests.docs_example import run_onnx_example

onnxruntime = pytest.importorskip("onnxruntime")  # Model Garden's environment lacks it.


@pytest.mark.parametrize("shape", [(150, 91), (21, 70)])
@pytest.mark.parametrize(
    "parser",
    [{"letter_box": True}, {"letter_box": False}, {"label_format": "dense", "letter_box": True}],
)
def test_the_example_makes_the_parsers_pixels_and_undoes_its_geometry(
    tmp_path, monkeypatch, parser, shape
):
    settings = {"model.input_size": [32, 64, 3], "validation_data.parser": parser}
    config = coldframe.get_experiment("yolo_tiny_coco", overrides={"task": settings})
    serving = coldframe.get_task(config.task).build_serving()
    (tmp_path / "model.onnx.json").write_text(json.dumps({"meaning": serving.contract()}))
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    Image.fromarray(image).save(tmp_path / "a.jpg", "PNG")
    boxes = np.float32([[[9, 25, 30, 60]]])
    session = types.SimpleNamespace(run=lambda *_: [boxes, np.ones((1, 1)), np.ones((1, 1)), [1]])
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda _: session)

    found = run_onnx_example(tmp_path)
    pixels, labels = serving.parse({"image": tf.constant(image)})
    np.testing.assert_allclose(found["pixels"].astype(int), pixels, atol=1)
    expected = ImageInfo.of(labels["image_info"]).to_original(boxes[0])
    np.testing.assert_allclose(found["boxes"], expected, atol=1e-3)
