"""Keeps the chatter of native libraries off the screen."""

import contextlib
import importlib
import os
import sys
import tempfile
from collections.abc import Iterator


def import_tensorflow_quietly() -> None:
    """Some messages are written before the native logger reads its level, so are held back."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with held_back_output():
        tf = importlib.import_module("tensorflow")
        tf.config.list_physical_devices()
    if not _is_verbose():
        tf.get_logger().setLevel("ERROR")


@contextlib.contextmanager
def held_back_output() -> Iterator[None]:
    """Shows standard error only if the block fails. TF_CPP_MIN_LOG_LEVEL=0 shows everything."""
    if _is_verbose():
        yield
        return
    sys.stderr.flush()
    real = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(real, held.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(real, 2)
            os.close(real)


def _is_verbose() -> bool:
    return os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "0"
