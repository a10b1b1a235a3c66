"""How a side answers `benchmarks.turns`. It needs neither TensorFlow nor PyTorch."""

import json
import os
import resource
import sys
import time
from collections.abc import Callable

Work = Callable[[], float]
"""Does one turn, and gives the number of units that it did."""


def serve(workloads: dict[str, Callable[[], Work]]) -> None:
    """Answers each name on standard input with that workload's figures per unit, as JSON."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Libraries print.
    ready: dict[str, Work] = {}
    for name in map(str.strip, sys.stdin):
        if name not in ready:
            ready[name] = workloads[name]()
            if name != "score":  # It has nothing to warm up, and takes minutes.
                ready[name]()
        cpu, wall = _settled_clock(), time.perf_counter()
        units = ready[name]()
        figures = {
            "wall ms": 1000 * (time.perf_counter() - wall) / units,
            "CPU ms": 1000 * (_settled_clock() - cpu) / units,
            "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        }
        print(json.dumps(figures), file=answers, flush=True)


def _settled_clock() -> float:
    """CPU time once prefetching has stopped, so buffers are as full at the end as at the start."""
    while True:
        before = time.process_time()
        time.sleep(0.15)
        if time.process_time() - before < 0.005:
            return time.process_time()
