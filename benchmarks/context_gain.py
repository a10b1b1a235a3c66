"""A synthetic check that a memory bank helps: python benchmarks/context_gain.py [--out=DIR]

On `demo:clips`, night frames do not show their class, and day frames of the same camera do. A
detector is trained and builds the banks. Three runs then go on from it for as long again: without
context, with it, and with banks that were shuffled between cameras. All are scored on cameras
that training never saw.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import coldframe
from coldframe.engine.startup import import_tensorflow_quietly

DEMO = Path(__file__).parents[1] / "configs" / "demo_context.yaml"
WANTED_GAIN = 0.10
BANK_KEYS = ("image/context_features", "image/context_features_image_id_list")


def shuffle_banks(source: Path, out: Path, seed: int) -> None:
    """Copies the records, giving each camera a bank of another camera of its split."""
    import tensorflow as tf

    shutil.copytree(source, out)
    for path in out.glob("*.tfrecord"):
        serialized = list(tf.data.TFRecordDataset(str(path)).as_numpy_iterator())
        records, donors = ([*map(tf.train.SequenceExample.FromString, serialized)] for _ in "ab")
        cameras = [
            record.feature_lists.feature_list["image/location"].feature[0].bytes_list.value[0]
            for record in records
        ]
        order = np.random.default_rng(seed).permutation(sorted(set(cameras))).tolist()
        other = dict(zip(order, order[1:] + order[:1], strict=True))
        with tf.io.TFRecordWriter(str(path)) as writer:
            for record, camera in zip(records, cameras, strict=True):
                donor = donors[cameras.index(other[camera])]
                for key in BANK_KEYS:
                    record.context.feature[key].CopyFrom(donor.context.feature[key])
                writer.write(record.SerializeToString())


def compare(out: Path, seed: int) -> dict[str, float]:
    from coldframe.inference.bank.build import build_bank

    def run(experiment: str, name: str, data: str = "", mode: str = "train_and_eval") -> float:
        files = [DEMO, out / data / "data.yaml"] if data else [DEMO]
        start = None if name == "detector" else str(out / "detector")
        overrides = {"task": {"init_checkpoint": start}, "runtime": {"seed": seed + bool(start)}}
        config = coldframe.get_experiment(experiment, files, overrides)
        return coldframe.run(config, out / name, mode=mode)["AP50"]

    first = run("retinanet_small", "detector")
    build_bank(out / "detector", out / "banks")
    shuffle_banks(out / "banks", out / "shuffled_banks", seed)
    return {
        "the detector that built the banks": first,
        "without context": run("retinanet_small", "plain", "banks"),
        "with context": run("context_small", "context", "banks"),
        "scored with shuffled banks": run("context_small", "context", "shuffled_banks", "eval"),
        "trained with shuffled banks": run("context_small", "shuffled", "shuffled_banks"),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a new folder in which to keep the runs")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    import_tensorflow_quietly()
    with tempfile.TemporaryDirectory() as scratch:
        scores = compare(args.out or Path(scratch), args.seed)
    gains = {name: score - scores["without context"] for name, score in scores.items()}
    for name, score in scores.items():
        print(f"{name:35} AP50 {score:.3f}  {100 * gains[name]:+5.1f} points")
    control = max(gain for name, gain in gains.items() if "shuffled" in name)
    return 0 if gains["with context"] >= WANTED_GAIN and control < WANTED_GAIN / 2 else 1


if __name__ == "__main__":
    sys.exit(main())
