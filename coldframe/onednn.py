"""Turns on oneDNN, Intel's CPU kernels, where TensorFlow would leave them off."""

import contextlib
import os

CPU_INFO = "/proc/cpuinfo"


def prefer_onednn() -> None:
    """On Linux, TensorFlow turns it on only for the newest CPUs, though any with AVX2 gains.

    Without AVX2, some of its gradients fall back on plain loops, which are far slower than
    TensorFlow's own. The variable is read once, as TensorFlow is imported. A value that the user
    has set stays.
    """
    with contextlib.suppress(OSError), open(CPU_INFO, "rb") as stream:
        flags = next((line for line in stream if line.startswith(b"flags")), b"")
        if b"avx2" in flags.split():
            os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
