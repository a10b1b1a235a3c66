"""Export a trained model, and check the export in its own runtime."""

import argparse
import os

from coldframe.cli.flag_types import image_size
from coldframe.cli.model_flags import add_model_flags
from coldframe.engine.startup import start_on_the_cpu


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_flags(parser)
    parser.add_argument(
        "--format", default="saved_model", choices=["saved_model", "tflite", "onnx", "hub"]
    )
    parser.add_argument("--out", required=True, metavar="PATH", help="the folder or file to write")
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


def run(args: argparse.Namespace) -> int:
    start_on_the_cpu()
    from coldframe.inference.export.exporter import export

    out = os.path.expanduser(args.out)
    difference = export(
        args.model_dir,
        out,
        args.format,
        image_size=args.image_size,
        int8=args.int8,
        sample=args.sample,
    )
    print(f"Wrote {out}. Reloaded, it differs from the trained model by {difference:.2g}.")
    return 0
