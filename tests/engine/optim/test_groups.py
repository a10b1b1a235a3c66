import keras
import numpy as np
import pytest
import tensorflow as tf

from coldframe import ConfigError
from coldframe.configs import optimization as opt
from coldframe.engine.optim.optimizer import Optimizer

GROUPS = "trainer.optimizer_config.parameter_groups"


@pytest.mark.parametrize(
    ("rule", "l2", "gradient"),
    [
        (opt.Optimizer(sgd=opt.SGD()), 0.5, 1.0),
        (opt.Optimizer(sgd_torch=opt.SGDTorch(weight_decay=0.5)), 0.0, 1.0),
        # Adam's first step is the rate, whatever the gradient.
        (opt.Optimizer(adamw=opt.AdamW(weight_decay_rate=0.5)), 0.0, 7.0),
    ],
)
def test_every_group_that_matches_multiplies_the_rate_and_the_decay(rule, l2, gradient):
    layers = [keras.layers.Dense(1, None, False, "ones", name=name) for name in ("a1", "a2", "b")]
    model = keras.Sequential([keras.Input([1]), *layers])
    groups = [
        opt.ParameterGroup(pattern="a*", rate_multiplier=0.5),
        opt.ParameterGroup(pattern=["a2/*"], rate_multiplier=0.2, decay_multiplier=0.0),
    ]
    config = opt.OptimizationConfig(optimizer=rule, parameter_groups=groups)
    Optimizer(model, config, train_steps=1, l2_weight_decay=l2).apply(
        [tf.fill([1, 1], gradient)] * 3
    )
    expected = [1 - 0.05 * 1.5, 1 - 0.01, 1 - 0.1 * 1.5]
    np.testing.assert_allclose([layer.kernel[0, 0] for layer in layers], expected, rtol=1e-5)


def test_frozen_weights_and_their_statistics_stay_as_they_began(train):
    def changed(name, pattern):
        settings = "task.model.norm=local", f"{GROUPS}=[{{pattern: '{pattern}', frozen: true}}]"
        first = train(name, *settings, "trainer.train_steps=1")
        last = train(name, *settings)
        names = [
            key for key in last if key.startswith("model/") and (first[key] != last[key]).any()
        ]
        return {key.split("/", 1)[1].removeprefix("backbone/") for key in names}

    rest = {"hidden/kernel", "head/kernel", "head/bias"}
    assert changed("layer", "*/norm/*") == rest
    moving = {"norm/beta", "norm/moving_mean", "norm/moving_variance"}
    assert changed("weight", "*/gamma") == rest | moving


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        ("{pattern: backbone}", r'0.pattern "backbone" matches no weight.* backbone/hidden/kernel'),
        ("{frozen: true}", "Every weight is frozen"),
    ],
)
def test_a_group_that_cannot_be_meant_is_refused(train, group, expected):
    with pytest.raises(ConfigError, match=expected):
        train("run", f"{GROUPS}=[{group}]")
