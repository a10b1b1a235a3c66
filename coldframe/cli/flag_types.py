"""Checked types of flags."""

import argparse
import math
import re


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1, not {text!r}")
    return int(text)


def above_zero(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number above 0, not {text!r}")
    return float(text)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"must be from 0 to 1, not {text!r}")
    return float(text)


def tile(text: str) -> int | str:
    return text if text == "auto" else tile_side(text)


def tile_side(text: str) -> int:
    return 0 if text == "off" else positive(text)


def image_size(text: str) -> int | tuple[int, int]:
    return positive(text) if text.isdecimal() else height_and_width(text)


def height_and_width(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)[x,](\d+)", text)):
        raise argparse.ArgumentTypeError(f"must be HEIGHTxWIDTH, such as 480x640, not {text!r}")
    return positive(match[1]), positive(match[2])
