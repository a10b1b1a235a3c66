"""Run a trained model on images, videos, folders, globs or records."""

import argparse
import os
from collections.abc import Collection

from coldframe.cli.flag_types import above_zero, positive, share, tile
from coldframe.cli.model_flags import add_image_size, add_model_flags
from coldframe.engine.startup import start_on_one_device
from coldframe.errors import ConfigError, DataError, plural


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a file, folder or glob")
    add_model_flags(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="where to write the results")
    parser.add_argument(
        "--threshold",
        type=share,
        metavar="S",
        help="keep a detector's boxes, or a multi-label classifier's labels, from this score up",
    )
    parser.add_argument(
        "--classes", action="append", metavar="A,B", help="keep a detector's boxes of these classes"
    )
    parser.add_argument(
        "--write",
        action="append",
        default=[],
        metavar="FORM",
        help="also write labels for a tool: coco, yolo, voc, cvat, label_studio, csv, mot, "
        "deeplabcut, megadetector or masks",
    )
    parser.add_argument("--track", action="store_true", help="give boxes identities across frames")
    parser.add_argument(
        "--every", type=positive, default=1, metavar="N", help="take every Nth frame"
    )
    parser.add_argument(
        "--fps", type=above_zero, help="take a folder's images as frames, so many a second"
    )
    parser.add_argument(
        "--tile",
        type=tile,
        metavar="PX",
        help="predict in tiles of this side, and merge them; or auto, or off (default: as trained)",
    )
    add_image_size(parser)
    parser.add_argument("--batch_size", type=positive, default=8, metavar="N")
    parser.add_argument("--no_pictures", action="store_true", help="draw no pictures or videos")
    parser.add_argument(
        "--boxes_from",
        metavar="DIR",
        help="a detector, to find the boxes for a keypoint run",
    )
    parser.add_argument(
        "--box_score",
        type=share,
        help="the lowest score of such a box (default: the detector's threshold, or else 0.5)",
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

    predictor, out = load(args.model_dir, image_size=args.image_size), os.path.expanduser(args.out)
    classes = args.classes and _names(args.classes, predictor.class_names.values())
    boxes = args.boxes_from and BoxSource(load(args.boxes_from), args.box_score, args.box_class)
    settings = args.batch_size, not args.no_pictures, boxes
    options = {name: getattr(args, name) for name in ("threshold", "track", "tile", "every", "fps")}
    forms = [name.strip() for flag in args.write for name in flag.split(",")]
    job = Job(predictor, out, *settings, classes=classes, writers=forms, **options)
    try:
        job.write(args.inputs, args.index)
    except KeyboardInterrupt:
        if job.items:
            print(f"The results of the first {job.items:,} inputs are in {out}")
        raise
    origin = f"the weights of step {predictor.step}" if predictor.step else args.model_dir
    counts = f"{plural(job.entries, 'result')} for {plural(job.items, 'input')}"
    print(f"{counts}, from {origin}: {job.path}")
    if job.pictures:
        lowest = "" if job.drawn_from is None else f", from a score of {job.drawn_from:.3g}"
        print(f"Drawn in {job.pictures}{lowest}")
    for name in job.written:
        print(f"As {name}: {os.path.join(out, name)}")
    if job.faults:
        raise DataError(
            f"{len(job.faults):,} of the inputs could not be read; they are named above."
        )
    return 0


def _names(flags: list[str], known: Collection[str]) -> list[str]:
    """A name that holds a comma is given in a flag of its own."""
    lists = ([text] if text in known else map(str.strip, text.split(",")) for text in flags)
    return [name for names in lists for name in names]
