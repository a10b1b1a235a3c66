"""Sets up the process of a command: quiet native libraries, and memory use that suits them."""

import contextlib
import ctypes
import gc
import importlib
import os
import platform
import sys
import tempfile
from collections.abc import Iterator

MALLOC_OPTIONS = {-1: 2**29, -2: 2**26, -3: 2**25}
"""M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD, in bytes."""


UNUSED_BY_KERAS = "sklearn", "scipy", "pandas", "matplotlib", "IPython", "cv2", "jax"
"""Keras and TensorFlow import these wherever they are installed, for parts that no command uses."""


def tune_process() -> None:
    """The settings that take hold even after TensorFlow is imported."""
    _reuse_freed_memory()
    # oneDNN would build each convolution's gradient anew at every step. Our shapes never change.
    os.environ.setdefault("TF_MKL_OPTIMIZE_PRIMITIVE_MEMUSE", "0")


def import_tensorflow_quietly(*, is_command: bool = True) -> None:
    """Some messages are written before the native logger reads its level, so are held back."""
    tune_process()
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    is_lean = is_command and "tensorflow" not in sys.modules
    with held_back_output(), _lean_imports() if is_lean else contextlib.nullcontext():
        tf = importlib.import_module("tensorflow")
        tf.config.list_physical_devices()
    if not _is_verbose():
        tf.get_logger().setLevel("ERROR")


def start_on_one_device() -> None:
    """For a command that runs a trained model, perhaps beside a trainer."""
    import_tensorflow_quietly()
    from coldframe.engine import gpus

    gpus.claim(at_most=1)
    gpus.note_if_unused()


def start_on_the_cpu() -> None:
    import_tensorflow_quietly()
    from coldframe.engine import gpus

    gpus.claim(at_most=0)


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


def release_freed_memory() -> None:
    """Hands back to the kernel what glibc holds unused.

    Each evaluation reads its data on new threads, and glibc keeps what they free in their arenas.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextlib.contextmanager
def _lean_imports() -> Iterator[None]:
    hidden = [name for name in UNUSED_BY_KERAS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None refuses an import.
    gc.disable()  # What is imported stays, so every search of it for garbage is wasted.
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]


def _reuse_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, which must then zero them again at each step."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, size)


def _is_verbose() -> bool:
    return os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "0"
