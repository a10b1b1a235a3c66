"""The flags that name a trained model."""

import argparse
import os
import re

from coldframe.cli.flag_types import image_size

HUB_NAME = re.compile(r"(https://huggingface\.co/)?(\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?)")


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    """Either leaves its value in `model_dir`."""
    group = parser.add_mutually_exclusive_group(required=True)
    group.add_argument("--model_dir", metavar="DIR", help="the run directory")
    group.add_argument(
        "--model",
        dest="model_dir",
        type=_source,
        metavar="NAME",
        help="a named model such as detr_coco, or a packed run's folder or Hugging Face repository",
    )


def add_image_size(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--image_size",
        type=image_size,
        metavar="PX",
        help="run a detector with this shorter side, or at HxW: smaller is faster",
    )


def _source(text: str) -> str:
    """OWNER/NAME is a repository, unless OWNER is a folder here."""
    match = HUB_NAME.fullmatch(text)
    is_hub = match and (match[1] or not os.path.exists(text.partition("/")[0]))
    return f"hf://{match[2]}" if match and is_hub else text
