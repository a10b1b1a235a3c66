"""Image classification. An image's class is that of its largest box."""

from typing import Any

import keras
import tensorflow as tf

from coldframe import DataConfig, Loss, Task, normalise


class ClassificationTask(Task):
    main_metric, higher_is_better = "accuracy", True

    def build_model(self) -> keras.Model:
        model = self.config.model
        images = keras.Input([*model.size, 3])
        features = model.backbone.build(model.norm_activation)(images)["5"]
        pooled = keras.layers.GlobalAveragePooling2D()(features)
        logits = keras.layers.Dense(self.classes.size, name="head")(pooled)
        return keras.Model(images, {"logits": logits})

    def build_parser(self, data: DataConfig) -> Any:
        model = self.config.model

        def parse(example: dict, seed: tf.Tensor) -> tuple:
            image = tf.image.resize(example["image"], model.size)
            image = normalise(image, to=model.backbone.normalisation())
            if data.is_training:
                image = tf.image.stateless_random_flip_left_right(image, seed)
            by_size = tf.argsort(example["groundtruth_area"], direction="DESCENDING")
            labels = tf.concat([tf.gather(example["groundtruth_outputs"], by_size), [-1]], 0)
            return image, {"class": labels[0]}  # -1 for an image without boxes.

        return parse

    def compute_losses(self, labels: dict, outputs: dict) -> dict[str, Loss]:
        targets = tf.one_hot(labels["class"], self.classes.size)
        losses = tf.nn.softmax_cross_entropy_with_logits(
            targets, tf.cast(outputs["logits"], "float32")
        )
        return {"entropy": Loss(losses, count=tf.reduce_sum(targets, axis=1))}

    def compute_metrics(self, labels: dict, prediction: dict) -> dict[str, Loss]:
        is_right = tf.argmax(prediction["logits"], axis=1) == labels["class"]
        return {"accuracy": Loss(tf.cast(is_right, tf.float32), count=labels["class"] >= 0)}
