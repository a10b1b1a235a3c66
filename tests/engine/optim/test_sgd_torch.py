import keras
import tensorflow as tf
from numpy.testing import assert_allclose

from coldframe.configs import optimization as opt
from coldframe.configs.optimization import SGDTorch
from coldframe.engine.optim.optimizer import Optimizer


def test_two_steps_match_a_sum_on_paper():
    layer = keras.layers.Dense(1, kernel_initializer="ones", bias_initializer="ones")
    model = keras.Sequential([keras.Input([1]), layer])
    sgd = SGDTorch(
        momentum=0.9, momentum_start=0.5, warmup_steps=2, weight_decay=0.5, nesterov=True
    )
    config = opt.OptimizationConfig(
        optimizer=opt.Optimizer(sgd_torch=sgd),
        learning_rate=opt.LearningRate(constant=opt.Constant(learning_rate=0.2)),
        warmup=opt.Warmup(linear=opt.LinearWarmup(warmup_steps=2)),
    )
    biases = opt.ParameterGroup(pattern="*/bias", warmup_learning_rate=0.4)
    optimizer = Optimizer(model, config, train_steps=2, task_groups=[biases])
    for _ in range(2):
        optimizer.apply([tf.ones([1, 1]), tf.ones([1])])
    # Momentum is 0.5 and then 0.7. The kernel's rates are 0 and 0.1, and its gradient is 1.5.
    assert_allclose(layer.kernel, 1 - 0.1 * (1.5 + 0.7 * (0.7 * 1.5 + 1.5)), rtol=1e-5)
    # The bias has rates of 0.4 and 0.3, and no decay.
    assert_allclose(layer.bias, 1 - 0.4 * (1 + 0.5) - 0.3 * (1 + 0.7 * (0.7 + 1)), rtol=1e-5)
