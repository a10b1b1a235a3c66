"""Score COCO boxes and masks, or MOT tracks, against their ground truth."""

import argparse
import json
from collections import Counter
from os.path import expanduser
from pathlib import Path

from coldframe.cli.flag_types import positive
from coldframe.console import Table, log, print_tables
from coldframe.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--truth",
        required=True,
        metavar="FILE",
        help="a COCO annotation file, or MOT's gt.txt or folder",
    )
    parser.add_argument(
        "--results",
        required=True,
        metavar="FILE",
        help="a COCO results list, or MOT tracks or their folder",
    )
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
    from coldframe.evaluation.mot_files import is_mot

    (_score_tracks if is_mot(Path(args.truth).expanduser()) else _score_boxes)(args)
    return 0


def _score_tracks(args: argparse.Namespace) -> None:
    from coldframe.evaluation.box_scores import STANDARD_CAP
    from coldframe.evaluation.mot_files import overlaps, videos
    from coldframe.evaluation.track_scores import count, figures

    if args.count_difficult or args.max_detections != STANDARD_CAP:
        raise ConfigError("--count_difficult and --max_detections are not for tracks. Drop them.")
    pairs = videos(Path(args.truth).expanduser(), Path(args.results).expanduser())
    counts = {name: count(list(overlaps(name, *paths))) for name, paths in pairs.items()}
    each, total = {name: figures([one]) for name, one in counts.items()}, figures(counts.values())
    if args.json:
        print(json.dumps(total | {"videos": each}))
    else:
        lines = [*each.items(), *[("All", total)] * (len(each) > 1)]
        rows: list[list[str | float]] = [[name, *line.values()] for name, line in lines]
        print_tables([Table("Track scores", ["Video", *total], rows)])


def _score_boxes(args: argparse.Namespace) -> None:
    from coldframe.evaluation.box_scores import STANDARD_CAP, difficult_notes, score_boxes
    from coldframe.evaluation.coco_json import read_json, read_truth
    from coldframe.evaluation.coco_results import have_masks, read_results
    from coldframe.evaluation.mask_scores import score_masks

    cap = args.max_detections
    if cap < STANDARD_CAP:
        raise ConfigError(
            f"--max_detections is {cap}, but can only raise the cap of {STANDARD_CAP}. "
            "ARmax1 and ARmax10 give the recall with fewer."
        )
    results = read_json(expanduser(args.results))
    by_masks = have_masks(results)
    truth = read_truth(expanduser(args.truth), not args.count_difficult, by_masks)
    found, notes = read_results(expanduser(args.results), truth, results)
    images = [(objects, found[id]) for id, objects in truth.objects.items()]
    scores = (score_masks if by_masks else score_boxes)(images, truth.names, cap)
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
