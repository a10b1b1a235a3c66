"""Score a trained model on its validation or test split, or on any labelled data."""

import argparse
import json

from coldframe.cli.flag_types import tile_side
from coldframe.cli.model_flags import add_image_size, add_model_flags
from coldframe.engine.startup import start_on_one_device


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_flags(parser)
    parser.add_argument("--split", default="val", choices=["val", "test"], help="(default: val)")
    parser.add_argument(
        "--data",
        metavar="SOURCE",
        help="a labelled folder, annotation file, converted dataset or records, in place of the "
        "run's own; one without splits is scored whole",
    )
    add_image_size(parser)
    parser.add_argument(
        "--tile",
        type=tile_side,
        metavar="PX",
        help="predict in tiles of this side, or off (default: as trained)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object, not tables")


def run(args: argparse.Namespace) -> int:
    start_on_one_device()
    from coldframe.engine.callbacks.screen import show_evaluation, show_evaluation_notes
    from coldframe.inference.evaluate import score_run

    line, evaluation = score_run(args.model_dir, args.split, args.data, args.image_size, args.tile)
    if args.json:
        print(json.dumps(line))
        show_evaluation_notes(evaluation)
    else:
        show_evaluation(line["step"], evaluation)
    return 0
