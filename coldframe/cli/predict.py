"""Run a trained model on images, folders, globs or records."""

import argparse
import os

from coldframe.cli.flag_types import positive, share
from coldframe.engine.startup import start_on_one_device
from coldframe.errors import ConfigError, DataError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a file, folder or glob")
    parser.add_argument("--model_dir", required=True, metavar="DIR", help="the run directory")
    parser.add_argument("--out", required=True, metavar="DIR", help="where to write the results")
    parser.add_argument("--batch_size", type=positive, default=8, metavar="N")
    parser.add_argument("--no_pictures", action="store_true", help="write only predictions.json")
    parser.add_argument(
        "--boxes_from", metavar="DIR", help="a detector's run, to find the boxes for a keypoint run"
    )
    parser.add_argument(
        "--box_score", type=share, help="the lowest score of such a box (default: 0.5)"
    )
    parser.add_argument(
        "--box_class", metavar="NAME", help="their class (default: person, or else every class)"
    )
    parser.add_argument(
        "--index",
        action="append",
        default=[],
        metavar="INPUT",
        help="the poses among which an embedding run finds neighbours (default: the inputs)",
    )


def run(args: argparse.Namespace) -> int:
    for flag in ("box_score", "box_class"):
        if getattr(args, flag) is not None and not args.boxes_from:
            raise ConfigError(
                f"--{flag} chooses among the boxes of --boxes_from, for a keypoint run. Give that "
                "too, or leave it out."
            )
    start_on_one_device()
    from coldframe.inference.job import BoxSource, Job
    from coldframe.inference.predictor import load

    predictor, out = load(args.model_dir), os.path.expanduser(args.out)
    min_score = BoxSource.min_score if args.box_score is None else args.box_score
    boxes = args.boxes_from and BoxSource(load(args.boxes_from), min_score, args.box_class)
    job = Job(predictor, out, args.batch_size, not args.no_pictures, boxes)
    entries = job.run(args.inputs, args.index)
    print(
        f"{len(entries):,} results for {job.items:,} inputs, from the weights of step "
        f"{predictor.step}: {os.path.join(out, 'predictions.json')}"
    )
    if job.faults:
        raise DataError(
            f"{len(job.faults):,} of the inputs could not be read; they are named above."
        )
    return 0
