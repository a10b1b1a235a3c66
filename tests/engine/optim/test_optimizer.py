import keras
import numpy as np
import pytest
import tensorflow as tf

import coldframe
from coldframe.engine.optim.optimizer import Optimizer
from coldframe.engine.optim.schedules import build_schedule


def settings(text):
    overrides = f"{{trainer: {{optimizer_config: {{warmup: null, {text}}}}}}}"
    return coldframe.get_experiment("retinanet_coco", (), overrides).trainer.optimizer_config


def dense():
    layer = keras.layers.Dense(2, kernel_initializer="ones", bias_initializer="ones", name="d")
    return keras.Sequential([keras.Input([3]), layer])


def gradients(step):
    generator = np.random.default_rng(step)
    return [tf.constant(generator.normal(size=shape), tf.float32) for shape in [(3, 2), (2,)]]


RATE = "learning_rate: {type: constant, constant: {learning_rate: 0.1}}"


@pytest.mark.parametrize(
    ("text", "build"),
    [
        ("sgd: {nesterov: true}", lambda: keras.optimizers.SGD(0.1, 0.9, nesterov=True)),
        ("sgd: {clipnorm: 0.5}", lambda: keras.optimizers.SGD(0.1, 0.9, clipnorm=0.5)),
        ("sgd: {clipvalue: 0.5}", lambda: keras.optimizers.SGD(0.1, 0.9, clipvalue=0.5)),
        ("sgd: {global_clipnorm: 1}", lambda: keras.optimizers.SGD(0.1, 0.9, global_clipnorm=1)),
        ("type: adamw, adamw: {weight_decay_rate: 0.2}", lambda: keras.optimizers.AdamW(0.1, 0.2)),
    ],
)
def test_updates_equal_those_of_keras(text, build):
    ours, theirs, oracle = dense(), dense(), build()
    oracle.exclude_from_weight_decay(var_names=["bias"])
    optimizer = Optimizer(ours, settings(f"{RATE}, optimizer: {{{text}}}"), train_steps=3)
    for step in range(3):
        optimizer.apply(gradients(step))
        oracle.apply(gradients(step), theirs.trainable_weights)
    for mine, expected in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(mine, expected, atol=1e-5)


@pytest.mark.parametrize(("pattern", "is_orthogonal"), [("d/*", True), ("other/*", False)])
def test_muon_moves_a_matching_kernel_equally_far_in_each_direction(pattern, is_orthogonal):
    muon = f"type: muon, muon: {{pattern: {pattern}, update_size: 0.5, weight_decay_rate: 0}}"
    model, (kernel, bias) = dense(), gradients(0)
    left, _, right = np.linalg.svd(kernel, full_matrices=False)
    kernel = left @ np.diag([50, 1]).astype(np.float32) @ right
    Optimizer(model, settings(f"{RATE}, optimizer: {{{muon}}}"), train_steps=1).apply(
        [kernel, bias]
    )
    steps = [(1 - weight) / 0.1 for weight in model.get_weights()]
    np.testing.assert_allclose(steps[1], np.sign(bias), atol=1e-4)  # Adam's first step.
    if is_orthogonal:  # Five Newton-Schulz steps leave singular values from 0.65 to 1.2.
        np.testing.assert_allclose(left.T @ steps[0] @ right.T / 0.75**0.5, np.eye(2), atol=0.35)
    else:
        np.testing.assert_allclose(steps[0], np.sign(kernel), atol=1e-4)


def test_l2_decay_shrinks_kernels_only_and_the_average_trails_the_weights():
    model, config = dense(), settings(f"{RATE}, ema: {{average_decay: 0.75, dynamic_decay: false}}")
    optimizer = Optimizer(model, config, train_steps=1, l2_weight_decay=2.0)
    optimizer.apply([0 * gradient for gradient in gradients(0)])
    with optimizer.averaged():
        assert [w.mean() for w in model.get_weights()] == pytest.approx([0.95, 1])
    assert [w.mean() for w in model.get_weights()] == pytest.approx([0.8, 1])


def test_an_overflow_on_one_replica_skips_the_update_and_halves_the_scale_on_both(two_cpus):
    with two_cpus.scope():
        model = dense()
        optimizer = Optimizer(model, settings(RATE), train_steps=2, loss_scale="dynamic")

    def step(second):
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        value = tf.where(replica == 1, second, 1.0) * optimizer.loss_scale
        optimizer.apply([tf.fill([3, 2], value), tf.zeros([2])])

    run = tf.function(lambda second: two_cpus.run(step, (second,)), autograph=False)
    kernels = two_cpus.experimental_local_results(model.weights[0].value)
    run(tf.constant(np.inf))
    assert [k.numpy().mean() for k in kernels] == [1, 1] and optimizer.loss_scale.numpy() == 2**14
    run(tf.constant(2.0))
    assert [k.numpy().mean() for k in kernels] == pytest.approx([0.7, 0.7])


def test_schedules_follow_their_definitions():
    stepwise = coldframe.get_experiment("retinanet_coco").trainer.optimizer_config
    rate = build_schedule(stepwise, 33264)
    rates = [float(rate(tf.constant(float(step)))) for step in (0, 250, 500, 26334, 26335, 33000)]
    assert rates == pytest.approx([0.0067, 0.16335, 0.32, 0.32, 0.032, 0.0032])
    rate = build_schedule(settings("learning_rate: {type: cosine, cosine: {alpha: 0.1}}"), 80)
    rates = [float(rate(tf.constant(step))) for step in (0.0, 80 / 3, 40.0, 80.0, 99.0)]
    assert rates == pytest.approx([0.1, 0.0775, 0.055, 0.01, 0.01])
    flat = settings("learning_rate: {stepwise: {boundaries: [], values: [0.5]}}")
    assert float(build_schedule(flat, 80)(tf.constant(7.0))) == 0.5
