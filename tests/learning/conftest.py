"""Each task learns from generated data, and is scored on examples that it has not seen.

    SHUFFLE_LABELS=1 pytest -m slow tests/learning

trains every input on another example's labels. Every test here must then fail.
"""

import os

import pytest
import tensorflow as tf

import coldframe
from coldframe import registry
from coldframe.tasks.pose.config import PoseTaskConfig


def mismatched(inputs, config):
    if isinstance(config, PoseTaskConfig):
        # A pose's label is its second view.
        return tf.concat([inputs[:, :1], tf.roll(inputs[:, 1:], 1, axis=0)], axis=1)
    return tf.nest.map_structure(lambda rows: tf.roll(rows, 1, axis=0), inputs)


@pytest.fixture
def learn(tmp_path, monkeypatch):
    """Trains a recipe in `tmp_path / "run"`, and gives its validation scores."""

    def learn(experiment, steps, rate, task, more=()):
        trainer = {"train_steps": steps, "checkpoint_interval": steps, "input_pictures": False}
        trainer["optimizer_config.learning_rate.cosine.initial_learning_rate"] = rate
        trainer["optimizer_config.warmup"] = {"type": "linear", "linear.warmup_steps": 20}
        trainer.update(more)
        config = coldframe.get_experiment(experiment, (), {"task": task, "trainer": trainer})
        if os.environ.get("SHUFFLE_LABELS") == "1":
            kind = registry.task_class(config.task)
            sound = kind.prepare

            def prepare(self, inputs, labels, training=True):
                inputs, labels = sound(self, inputs, labels, training)
                return mismatched(inputs, self.config) if training else inputs, labels

            monkeypatch.setattr(kind, "prepare", prepare)
        return coldframe.run(config, tmp_path / "run", mode="train_and_post_eval")

    return learn
