"""Where the function being traced will run, for ops whose cheapest form depends on it."""

import tensorflow as tf


def is_compiled() -> bool:
    """By XLA, as on a TPU or with `enable_xla`. Shapes must then be static."""
    return tf.__internal__.get_enclosing_xla_context() is not None


def is_plain_cpu() -> bool:
    return not (is_compiled() or tf.config.get_visible_devices("GPU"))
