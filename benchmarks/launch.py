"""Times how soon commands are at work, beside an earlier commit in the same environment.

    python -m benchmarks.launch [--commit=27876fb] [--shared=FOLDER] [--rounds=3]

A first step counts as over once its checkpoint is saved. A round that is not counted comes first.
"""

import argparse
import compileall
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.sides.settings import mobilenet_launch
from benchmarks.turns import WALL, Figures, print_heading, print_row, time_until

TITLES = (
    "Launch to the first step, RetinaNet on MobileNetV2",
    "The same, `retinanet_small` on BCCD",
    "`predict` on one image, with that run",
)


def one_round(source: Path, work: Path, shared: Path) -> list[Figures]:
    with tempfile.TemporaryDirectory() as folder:
        mobilenet = mobilenet_launch(f"{work}/coco_tiny/train-*", f"{shared}/garden_yaml", folder)
        run = f"--model_dir={folder}/small"
        small = ["--experiment=retinanet_small", f"--config_file={work}/bccd/data.yaml", run]
        small += [f"--params_override={json.dumps({'trainer': {'train_steps': 1}})}"]
        image = min(shared.glob("bccd/**/*.jpg"))
        predict = ["-m", "coldframe", "predict", run, f"--out={folder}/found", str(image)]
        return [
            time_until("Saved ", ["train.py", *mobilenet], str(source)),
            time_until("Saved ", ["train.py", *small, "--mode=train"], str(source)),
            time_until("predictions.json", predict, str(source)),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default="27876fb")
    parser.add_argument("--shared", type=Path, default="../shared/data")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    shared = args.shared.resolve()
    with tempfile.TemporaryDirectory() as name:
        work, sources = Path(name), [Path(name, "earlier"), Path.cwd()]
        archive = subprocess.check_output(["git", "archive", "--prefix=earlier/", args.commit])
        subprocess.run(["tar", "-x", "-C", work], input=archive, check=True)
        for source in sources:  # As pip does.
            compileall.compile_dir(source / "coldframe", quiet=1)
        for data in ("coco_tiny", "bccd"):
            command = ["-m", "coldframe", "convert", shared / data, f"--out={work / data}"]
            subprocess.check_output(
                [sys.executable, *command], cwd=sources[0], stderr=subprocess.STDOUT
            )
        one_round(sources[1], work, shared)
        rounds = [[one_round(s, work, shared) for s in sources] for _ in range(args.rounds)]
    print_heading(args.commit)
    for at, title in enumerate(TITLES):
        print_row(title, WALL, *([pair[side][at] for pair in rounds] for side in (0, 1)))


if __name__ == "__main__":
    main()
