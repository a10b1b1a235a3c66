"""How a keypoint model meets images without labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe.configs.skeleton import Skeleton
from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.parser import Parsed, Parser
from coldframe.errors import DataError, UserError
from coldframe.ops.affine import Affine
from coldframe.tasks import fitting
from coldframe.tasks.keypoints.config import KeypointModel
from coldframe.tasks.keypoints.crops import Crop
from coldframe.tasks.keypoints.parser import geometry
from coldframe.tasks.serving import Predict, Prediction, Serving, ServingInputs


class KeypointServing(Serving):
    def __init__(self, parser: Parser, model: KeypointModel, skeleton: Skeleton) -> None:
        super().__init__(parser, model.size)
        self._model, self._skeleton = model, skeleton

    @property
    def spec(self) -> dict[str, tf.TensorSpec]:
        return super().spec | {"box": tf.TensorSpec([4], tf.float32)}

    def parse(self, given: ServingInputs) -> Parsed:
        size, box = tf.shape(given["image"])[:2], given["box"]
        # An export has no optional inputs, so there a box of zeros means the whole frame.
        frame = tf.cast(tf.concat([[0, 0], size], axis=0), tf.float32)
        box = tf.where(tf.reduce_all(box == 0), frame, box)
        crop = Crop.around(box, size, self._model.size, self._model.margin)
        return crop.pixels(given["image"]), geometry(crop, size)

    def fixed_spec(self, size: tuple[int, int] | None = None) -> dict[str, tf.TensorSpec]:
        if size and tuple(size) != self._model.size:
            height, width = self._model.size
            raise UserError(f"This model takes crops of {height}x{width}. Leave the size out.")
        return {"image": tf.TensorSpec([*self._model.size, 3], tf.uint8)}

    def parse_fixed(self, given: ServingInputs) -> Parsed:
        size = tf.constant(self._model.size, tf.float32)
        return given["image"], {"transform": tf.eye(2, 3), "extent": size, "image_size": size}

    def predict_fixed(
        self, given: ServingInputs, spec: dict[str, tf.TensorSpec], predict: Predict
    ) -> Prediction:
        crop, labels = self.parse({name: tf.constant(given[name]) for name in self.spec})
        found = predict({"image": crop.numpy()})
        points = Affine(labels["transform"]).inverse().points(tf.constant(found["keypoints"]))
        return found | {"keypoints": points.numpy(), "image_size": labels["image_size"].numpy()}

    def contract(self) -> dict[str, Any]:
        return super().contract() | {
            "box": "ymin, xmin, ymax, xmax of one object in pixels; zeros for the whole frame. "
            "TFLite and ONNX have no box: their image is the crop",
            "keypoints": "y, x of each part, in pixels of the image given",
            "keypoint_scores": "from 0 to 1 for each part; `score` is their mean",
            "crop": {
                "kind": self._model.crop,
                "scale": self._model.margin or 1,
                "padding": [0] * 3,
                "size": list(self._model.size),
                "interpolation": "area",
                "steps": [
                    "Clip the box to the image. A tight crop is that box, rounded to whole pixels. "
                    "A loose one has its centre and the shape of `size`, is `scale` times as large "
                    "as just holds it (once for a whole frame), and is black beyond the image.",
                    "Resize by the one factor that just fits `size`, and round to uint8.",
                    f"Resizing is {fitting.INTERPOLATIONS['area']}.",
                    "Fill up to `size` with `padding`, below and to the right.",
                    "Divide keypoints by that factor, and add the crop's top left corner.",
                ],
            },
            "skeleton": self._skeleton.as_dict(),
        }

    def accept(self, value: Any) -> ServingInputs:
        given = super().accept(value)
        if given.get("box") is None:
            frame = [0, 0, *np.shape(given.get("image", ()))[:2]]
            return given | {"box": np.array(frame, np.float32)}
        box = np.asarray(given["box"], np.float32)
        if box.shape != (4,) or not np.isfinite(box).all() or (box[2:] < box[:2]).any():
            raise DataError(f"The box is {box.tolist()}. Give ymin, xmin, ymax, xmax in pixels.")
        return given | {"box": box}

    def from_record(self, example: Example) -> ServingInputs:
        box = example["crop_box"] * np.tile(example["image"].shape[:2], 2)
        return self.accept({"image": example["image"], "box": box})

    def difference(self, expected: Mapping[str, Any], actual: Mapping[str, Any]) -> float:
        """Each place counts by its score: that of a part that was not found means nothing."""
        weights = np.maximum(expected["keypoint_scores"], actual["keypoint_scores"])[:, None] + 1e-9
        sides = ({**side, "keypoints": side["keypoints"] * weights} for side in (expected, actual))
        return super().difference(*sides)

    def rows(self, prediction: Mapping[str, Any]) -> list[dict[str, Any]]:
        columns = prediction["keypoints"].tolist(), prediction["keypoint_scores"].tolist()
        parts = zip(self._skeleton.names, *columns, strict=True)
        return [{"name": name, "x": x, "y": y, "score": score} for name, (y, x), score in parts]

    def entries(self, prediction: Mapping[str, Any]) -> list[dict[str, Any]]:
        """In the form of COCO's keypoint results."""
        triples = np.column_stack([prediction["keypoints"][:, ::-1], prediction["keypoint_scores"]])
        entry = {
            "category_id": self._skeleton.category_id,
            "category_name": self._skeleton.category_name,
            "keypoints": [round(value, 3) for value in triples.ravel().tolist()],
            "keypoint_names": self._skeleton.names,
            "score": round(float(prediction["score"]), 6),
        }
        return [entry]
