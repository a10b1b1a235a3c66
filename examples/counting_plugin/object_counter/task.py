"""Counts the objects in an image, of whatever class. Their boxes are the only labels."""

from typing import Any

import keras
import tensorflow as tf

from coldframe import DataConfig, Loss, Task, normalise


class CountingTask(Task):
    main_metric, higher_is_better = "exact_counts", True

    def build_model(self) -> keras.Model:
        model = self.config.model
        images = keras.Input([*model.size, 3])
        features = model.backbone.build(model.norm_activation)(images)["5"]
        pooled = keras.layers.GlobalAveragePooling2D()(features)
        return keras.Model(images, {"count": keras.layers.Dense(1, name="head")(pooled)})

    def build_parser(self, data: DataConfig) -> Any:
        model = self.config.model

        def parse(example: dict, seed: tf.Tensor) -> tuple:
            image = tf.image.resize(tf.cast(example["image"], tf.float32), model.size)
            image = normalise(image, to=model.backbone.normalisation())
            if data.is_training:
                image = tf.image.stateless_random_flip_left_right(image, seed)
            return image, {"count": tf.cast([tf.size(example["groundtruth_classes"])], tf.float32)}

        return parse

    def compute_losses(self, labels: dict, outputs: dict) -> dict[str, Loss]:
        counts = tf.cast(outputs["count"], tf.float32)
        return {"huber": Loss(keras.losses.huber(labels["count"], counts))}

    def compute_metrics(self, labels: dict, prediction: dict) -> dict[str, Loss]:
        is_right = tf.round(tf.cast(prediction["count"], tf.float32)) == labels["count"]
        return {"exact_counts": Loss(tf.cast(is_right[:, 0], tf.float32))}
