"""Turns on oneDNN, Intel's CPU kernels, where TensorFlow would leave them off."""

import os
import platform


def prefer_onednn() -> None:
    """TensorFlow turns it on only for the newest x86 CPUs, though older ones gain as well.

    It reads the variable once, as it is imported. A value that the user has set stays.
    """
    if platform.machine().lower() in ("x86_64", "amd64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
