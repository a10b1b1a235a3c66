"""Score a COCO results file against its ground truth."""

import argparse
import json
from collections import Counter
from os.path import expanduser

from coldframe.cli.flag_types import positive
from coldframe.console import log, print_tables
from coldframe.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--truth", required=True, metavar="FILE", help="a COCO annotation file")
    parser.add_argument("--results", required=True, metavar="FILE", help="a COCO results list")
    parser.add_argument("--json", action="store_true", help="print one JSON object, not tables")
    parser.add_argument(
        "--max_detections",
        type=positive,
        default=100,
        metavar="N",
        help="how many detections of a class count in each image (default and least: 100)",
    )
    parser.add_argument(
        "--count_difficult",
        action="store_true",
        help="score objects marked difficult like any other (default: ignore them, as VOC does)",
    )


def run(args: argparse.Namespace) -> int:
    from coldframe.evaluation.box_scores import STANDARD_CAP, difficult_notes, score_boxes
    from coldframe.evaluation.coco_json import check_size, read_truth
    from coldframe.evaluation.coco_results import read_results

    cap = args.max_detections
    if cap < STANDARD_CAP:
        raise ConfigError(
            f"--max_detections is {cap}, but can only raise the cap of {STANDARD_CAP}. "
            "ARmax1 and ARmax10 give the recall with fewer."
        )
    check_size(expanduser(args.results))  # Before the wait for a large truth.
    truth = read_truth(expanduser(args.truth), not args.count_difficult)
    found, notes = read_results(expanduser(args.results), truth)
    images = [(objects, found[id]) for id, objects in truth.objects.items()]
    scores = score_boxes(images, truth.names, cap)
    notes += difficult_notes(images, "Pass --count_difficult")
    most = max(
        (n for one in found.values() for n in Counter(one.classes.tolist()).values()), default=0
    )
    if most > cap:
        notes.append(
            f"An image has {most:,} detections of one class, and only the best {cap:,} count. "
            f"Pass --max_detections={most} to score them all."
        )
    if args.json:
        print(json.dumps({"examples": len(images), **scores.metrics}))
    else:
        print_tables(scores.tables)
    for note in [*truth.notes, *notes, *scores.notes]:
        log.warning(note)
    return 0
