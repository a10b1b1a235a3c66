"""Rank likely mistakes in the labels, or which unlabelled images to label next."""

import argparse
import os

from coldframe.cli.model_flags import add_model_flags
from coldframe.engine.startup import start_on_one_device
from coldframe.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="*", metavar="INPUT", help="images, folders, globs or videos without labels"
    )
    add_model_flags(parser)
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="for review.csv and review.html"
    )
    parser.add_argument("--split", choices=["train", "val", "test"], help="(default: val)")
    parser.add_argument(
        "--data",
        metavar="SOURCE",
        help="labels in place of the run's own, as `evaluate` takes them",
    )


def run(args: argparse.Namespace) -> int:
    from coldframe.inference.review import sheets

    out, inputs = os.path.expanduser(args.out), args.inputs
    if inputs and (args.data or args.split):
        raise ConfigError(
            "--data and --split are for labels, and INPUT has none. Give one of them."
        )
    sheets.check_out(out)
    if args.data and _is_unlabelled(os.path.expanduser(args.data)):
        inputs = [args.data]
    start_on_one_device()
    from coldframe.inference.evaluate import learner_for
    from coldframe.inference.predictor import load
    from coldframe.inference.review.labelled import review_labels
    from coldframe.inference.review.unlabelled import rank_images

    if inputs:
        print(rank_images(load(args.model_dir), inputs, out, "Images to label next"))
    else:
        learner, _ = learner_for(args.model_dir, split := args.split or "val", args.data)
        print(review_labels(learner, out, f"Labels to check: {split}"))
    print(f"Wrote {os.path.join(out, sheets.TABLE)} and {os.path.join(out, sheets.PAGE)}")
    return 0


def _is_unlabelled(path: str) -> bool:
    from pathlib import Path

    from coldframe.datasets.cache import is_dataset_source
    from coldframe.datasets.tfrecord import holds_records

    return os.path.isdir(path) and not is_dataset_source(path) and not holds_records(Path(path))
