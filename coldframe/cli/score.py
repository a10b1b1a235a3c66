"""Score a COCO results file against its ground truth."""

import argparse
import json
from os.path import expanduser

from coldframe.console import log, print_tables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--truth", required=True, metavar="FILE", help="a COCO annotation file")
    parser.add_argument("--results", required=True, metavar="FILE", help="a COCO results list")
    parser.add_argument("--json", action="store_true", help="print one JSON object, not tables")


def run(args: argparse.Namespace) -> int:
    from coldframe.evaluation.box_scores import score_boxes
    from coldframe.evaluation.coco_json import read_results, read_truth

    truth = read_truth(expanduser(args.truth))
    found, notes = read_results(expanduser(args.results), truth)
    images = [(objects, found[id]) for id, objects in truth.objects.items()]
    scores = score_boxes(images, truth.names)
    if args.json:
        print(json.dumps({"examples": len(images), **scores.metrics}))
    else:
        print_tables(scores.tables)
    for note in [*truth.notes, *notes, *scores.notes]:
        log.warning(note)
    return 0
