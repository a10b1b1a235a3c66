"""Export a trained model, and check the export in its own runtime."""

import argparse
import os

from coldframe.cli.flag_types import image_size
from coldframe.cli.model_flags import add_model_flags
from coldframe.console import print_tables
from coldframe.engine.startup import start_on_the_cpu
from coldframe.errors import ConfigError

MAX_EXAMPLES = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_flags(parser)
    parser.add_argument(
        "--format",
        choices=["saved_model", "tflite", "onnx", "hub"],
        help="(default: saved_model, or with --benchmark all but hub)",
    )
    parser.add_argument(
        "--out",
        metavar="PATH",
        help="the folder or file to write; with --benchmark, a folder to keep the exports in",
    )
    parser.add_argument(
        "--image_size",
        type=image_size,
        metavar="HxW",
        help="TFLite and ONNX take images of this size (default: the model's input size); one "
        "number runs a detector with that shorter side",
    )
    parser.add_argument("--int8", action="store_true", help="quantise a TFLite model's network")
    parser.add_argument(
        "--sample",
        action="append",
        default=[],
        metavar="INPUT",
        help="images or records to calibrate and check with (default: the run's training data)",
    )
    parser.add_argument(
        "--benchmark",
        action="store_true",
        help="print the size, latency and validation score of each format, int8 included",
    )
    parser.add_argument(
        "--max_examples",
        type=int,
        metavar="N",
        help=f"--benchmark scores at most this many examples (default: {MAX_EXAMPLES})",
    )


def run(args: argparse.Namespace) -> int:
    if args.benchmark:
        return _benchmark(args)
    if args.max_examples is not None:
        raise ConfigError("--max_examples is for --benchmark. Add that, or leave it out.")
    if not args.out:
        raise ConfigError("--out is missing. Give the folder or file to write, or --benchmark.")
    start_on_the_cpu()
    from coldframe.inference.export.exporter import export

    out = os.path.expanduser(args.out)
    difference = export(
        args.model_dir,
        out,
        args.format or "saved_model",
        image_size=args.image_size,
        int8=args.int8,
        sample=args.sample,
    )
    print(f"Wrote {out}. Reloaded, it differs from the trained model by {difference:.2g}.")
    return 0


def _benchmark(args: argparse.Namespace) -> int:
    start_on_the_cpu()
    from coldframe.inference.export.benchmark import benchmark

    out = args.out and os.path.expanduser(args.out)
    table, method = benchmark(
        args.model_dir,
        out,
        args.format,
        max_examples=MAX_EXAMPLES if args.max_examples is None else args.max_examples,
        image_size=args.image_size,
        int8=args.int8,
        sample=args.sample,
    )
    print_tables([table])
    print(*method, f"The exports are in {out}." if out else "--out keeps the exports.", sep="\n")
    return 0
