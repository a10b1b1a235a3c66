"""Turns on oneDNN, Intel's CPU kernels, where TensorFlow would leave them off."""

import contextlib
import functools
import os

CPU_INFO = "/proc/cpuinfo"


def prefer_onednn() -> None:
    """On Linux, TensorFlow turns it on only for the newest CPUs, though any with AVX2 gains.

    Without AVX2, some of its gradients fall back on plain loops, which are far slower than
    TensorFlow's own. The variable is read once, as TensorFlow is imported. A value that the user
    has set stays.
    """
    if "avx2" in _flags():
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def has_bfloat16() -> bool:
    """Whether oneDNN can multiply in it on this CPU. Emulated, it is slower than float32."""
    is_capped = "ONEDNN_MAX_CPU_ISA" in os.environ
    return not is_capped and bool({"avx512_bf16", "amx_bf16"} & _flags())


@functools.cache
def lacks_avx512() -> bool:
    """Whether oneDNN has only AVX2's kernels here."""
    is_capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").startswith("AVX2")
    return "avx2" in (flags := _flags()) and (is_capped or "avx512f" not in flags)


def _flags() -> set[str]:
    with contextlib.suppress(OSError), open(CPU_INFO, encoding="latin-1") as stream:
        return set(next((line for line in stream if line.startswith("flags")), "").split())
    return set()
