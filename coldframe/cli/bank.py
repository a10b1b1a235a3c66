"""Give each clip a memory bank of what a trained detector finds at the same camera."""

import argparse
import os
import re
import shlex

from coldframe.cli.flag_types import positive
from coldframe.cli.summaries import show_summary
from coldframe.configs.base import fields_of
from coldframe.engine.startup import start_on_one_device
from coldframe.inference.bank.config import BankConfig

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default = BankConfig()
    parser.add_argument(
        "source",
        nargs="?",
        metavar="SOURCE",
        help="a dataset of clips, or their records (default: the detector's own data)",
    )
    parser.add_argument("--model_dir", required=True, metavar="DIR", help="the detector's run")
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder to write")
    parser.add_argument(
        "--window",
        type=_seconds,
        default=f"{default.window / SECONDS['d']:g}d",
        metavar="TIME",
        help="how far before and after a clip to look: 90s, 20m, 12h (default: %(default)s)",
    )
    numbers = {
        "min_score": (_score, "the lowest score of a detection"),
        "per_frame": (positive, "the most detections taken from one frame"),
        "max_rows": (positive, "the most rows in a bank; the nearest in time stay"),
        "batch_size": (positive, "frames that the detector takes at once"),
    }
    for name, (kind, help) in numbers.items():
        parser.add_argument(
            f"--{name}",
            type=kind,
            default=getattr(default, name),
            metavar="N",
            help=f"{help} (default: %(default)s)",
        )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier records in --out")


def run(args: argparse.Namespace) -> int:
    start_on_one_device()
    from coldframe.inference.bank.build import build_bank

    settings = {name: getattr(args, name) for name in fields_of(BankConfig)}
    summary = build_bank(
        args.model_dir, args.out, args.source, overwrite=args.overwrite, **settings
    )
    show_summary(f"Wrote {args.out}", summary)
    config = shlex.quote(os.path.join(args.out, "data.yaml"))
    start = shlex.quote(f"task.init_checkpoint={args.model_dir}")
    print(f"To train a context recipe on it, pass --config_file={config}")
    print(f"If the detector is a RetinaNet, start from it with --params_override={start}")
    return 0


def _seconds(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+\.?\d*)([smhd])", text)):
        raise argparse.ArgumentTypeError(
            f"must be a time such as 90s, 20m, 12h or 7d, not {text!r}"
        )
    return float(match[1]) * SECONDS[match[2]]


def _score(text: str) -> float:
    if not re.fullmatch(r"0?\.\d+|[01](\.0*)?", text):
        raise argparse.ArgumentTypeError(f"must be a number from 0 to 1, not {text!r}")
    return float(text)
