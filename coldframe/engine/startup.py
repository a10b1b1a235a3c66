"""Loads TensorFlow without its start-up chatter."""

import importlib
import os
import sys
import tempfile


def import_tensorflow_quietly() -> None:
    """Set TF_CPP_MIN_LOG_LEVEL=0 to see everything.

    Some messages are written before the native logger reads its level, so standard error itself
    is held back during the import, and shown only if that fails.
    """
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if "tensorflow" in sys.modules or os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0":
        return
    sys.stderr.flush()
    real = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            tf = importlib.import_module("tensorflow")
            tf.config.list_physical_devices()
        except BaseException:
            held.seek(0)
            os.write(real, held.read())
            raise
        finally:
            os.dup2(real, 2)
            os.close(real)
    tf.get_logger().setLevel("ERROR")
