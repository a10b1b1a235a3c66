"""Turn labelled images into records, a label map and a data.yaml to train on."""

import argparse
import os
import shlex
import sys

from coldframe.cli.summaries import show_summary
from coldframe.records.kinds import COUNTED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        nargs="+",
        help="an annotation file, a dataset folder or demo:NAME; several are joined",
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder to write")
    parser.add_argument(
        "--images", metavar="DIR", help="where the images are, if not in or beside SOURCE"
    )
    parser.add_argument(
        "--format", metavar="NAME", help="the format, such as coco, voc or yolo (default: detect)"
    )
    parser.add_argument(
        "--task", choices=list(COUNTED), help="the kind of label to read (default: the richest)"
    )
    parser.add_argument(
        "--ignore",
        action="append",
        metavar="VALUE",
        help="a mask's value, #RRGGBB or name that is no class; or none (default: detect)",
    )
    parser.add_argument(
        "--rename",
        action="append",
        metavar="OLD=NEW",
        help="rename a class; classes that end with one name are merged",
    )
    parser.add_argument(
        "--drop", action="append", metavar="NAME", help="leave out the labels of a class"
    )
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace an earlier conversion in --out, keeping your edits to data.yaml",
    )
    parser.add_argument(
        "--skip_bad_images",
        action="store_true",
        help="leave out missing and unreadable images, and count them",
    )
    parser.add_argument(
        "--individuals",
        choices=("separate", "joined"),
        help="DeepLabCut's animals, as objects or as one skeleton (default: objects, if alike)",
    )


def run(args: argparse.Namespace) -> int:
    from coldframe.datasets import convert

    summary = convert(
        args.source,
        args.out,
        images=args.images,
        format=args.format,
        overwrite=args.overwrite,
        skip_bad_images=args.skip_bad_images,
        individuals=args.individuals,
        task=args.task,
        ignore=args.ignore,
        rename=args.rename or (),
        drop=args.drop or (),
    )
    show_summary(f"Converted {', '.join(args.source)} ({summary['format']})", summary)
    if classes := summary["classes"]:
        more = ", ..." if len(classes) > 20 else ""
        line = f"Classes ({len(classes):,}): {', '.join(classes[:20])}{more}"
        encoding = sys.stdout.encoding or "utf-8"
        print(line.encode(encoding, "backslashreplace").decode(encoding))
    folder, config = shlex.quote(args.out), shlex.quote(os.path.join(args.out, "data.yaml"))
    print(f"To train on it, pass --data={folder}, or with a recipe --config_file={config}")
    return 0
