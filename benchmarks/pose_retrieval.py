"""Cross-view retrieval of `pose_embedding_small` on motion capture, beside the 2D baseline.

python benchmarks/pose_retrieval.py ../shared/data/cmu_mocap [--gaussian]
"""

import argparse
import tempfile
import time
from pathlib import Path

import coldframe
from coldframe.datasets import convert

GAUSSIAN_TRIPLETS = {
    "task": {
        "model": {"embedding_type": "gaussian", "embedding_size": 16, "unit_length": False},
        "losses": {"contrastive_weight": 0, "triplet_weight": 1, "positive_pair_weight": 0.005},
    }
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a folder of clips")
    parser.add_argument("--gaussian", action="store_true", help="Pr-VIPE's embedding and losses")
    parser.add_argument("--params_override", action="append", default=[])
    args = parser.parse_args()
    overrides = [GAUSSIAN_TRIPLETS] * args.gaussian + args.params_override
    with tempfile.TemporaryDirectory() as folder:
        started, data = time.perf_counter(), Path(folder, "data")
        convert(args.source, data)
        config = coldframe.get_experiment("pose_embedding_small", data / "data.yaml", overrides)
        line = coldframe.run(config, Path(folder, "run"))
    print(
        f"hit@1 {line['hit@1']:.3f}, baseline {line['baseline_hit@1']:.3f}; "
        f"{time.perf_counter() - started:.0f} s, {time.process_time():.0f} CPU s"
    )


if __name__ == "__main__":
    main()
