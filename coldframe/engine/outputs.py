"""Keeps commands from replacing a file that coldframe did not write.

A file is known by its content, so results may be moved or copied. Pictures carry a mark. Those of
format version 1 have none, and are known by how they were drawn.
"""

import contextlib
import io
import json
import os
import re
import struct
import zlib
from collections.abc import Callable

from PIL import Image

from coldframe import files
from coldframe.errors import UserError

IsOurs = Callable[[str], bool]
MARK = b"Drawn by coldframe"
JPEG_QUALITY = 92
_HEAD = 2**14
_PNG_HEADER = 33
"""The bytes up to the end of a PNG's first chunk."""


def check(path: str, is_ours: IsOurs, flag: str = "--out") -> None:
    """Refuses `path` unless it is free, an empty file, or a file that `is_ours` knows."""
    if not files.exists(path):
        return check_folder(os.path.dirname(path), flag)
    is_file = not files.is_dir(path) if files.is_remote(path) else os.path.isfile(path)
    if not (is_file and (not files.size(path) or is_ours(path))):
        raise UserError(
            f"{path}: exists, and is not an earlier result of this command, so it is left alone. "
            f"Move it, or choose another {flag}."
        )


def check_folder(path: str, flag: str = "--out") -> None:
    if path and files.exists(path) and not files.is_dir(path):
        raise UserError(f"{path}: is a file, where a folder is needed. Choose another {flag}.")


def write_png(path: str, content: bytes) -> None:
    check(path, is_png)
    chunk = b"tEXtComment\0" + MARK
    marked = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    files.write_atomically(path, content[:_PNG_HEADER] + marked + content[_PNG_HEADER:])


def write_picture(path: str, picture: Image.Image) -> None:
    check(path, is_picture)
    files.write_atomically(path, _jpeg(picture, MARK))


def is_png(path: str) -> bool:
    """A contact sheet or a plot."""
    head = files.read_bytes(path, _HEAD)
    if MARK in head:
        return True
    with (
        contextlib.suppress(OSError, SyntaxError),
        Image.open(io.BytesIO(files.read_bytes(path))) as image,
    ):
        if str(image.info.get("Software")).startswith("Matplotlib"):
            panel = 576 if image.height in (413, 414) else 414
            has_panels = min(image.width % panel, -image.width % panel) <= 1
            return has_panels and round(image.info.get("dpi", [0])[0]) == 90
        frame = image.crop((0, 0, image.width, 4)), image.crop((0, 0, 4, image.height))
        is_framed = all(side.getextrema() == ((32, 32),) * 3 for side in frame)
        return is_framed and b"IDAT\x78\x01" in head and not image.info
    return False


def is_picture(path: str) -> bool:
    """One of `predict`'s, in the folder `pictures` beside its results."""
    head, plain = files.read_bytes(path, _HEAD), _jpeg(Image.new("RGB", (1, 1)))
    results = os.path.join(os.path.dirname(os.path.dirname(path)), "predictions.json")
    is_encoded_alike = head.startswith(plain[: plain.index(b"\xff\xc0")])
    return MARK in head or (is_encoded_alike and files.exists(results) and is_predictions(results))


def is_predictions(path: str) -> bool:
    start = rb'\[\n(\n\]\n\Z|\{"image_id": [^\n]*?, "file_name": )'
    return bool(re.match(start, files.read_bytes(path, _HEAD)))


def is_comparison(path: str) -> bool:
    return bool(re.match(rb"run,step(,[^\n]*)?\r\n", files.read_bytes(path, _HEAD * 16)))


def is_description(path: str) -> bool:
    """Of an export."""
    if not files.read_bytes(path, _HEAD).lstrip().startswith(b"{") or files.size(path) > 2**26:
        return False
    with contextlib.suppress(ValueError, RecursionError):
        keys = json.loads(files.read_bytes(path)).keys()
        return bool(keys >= {"format_version", "experiment", "inputs", "outputs", "meaning"})
    return False


def _jpeg(picture: Image.Image, comment: bytes = b"") -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=JPEG_QUALITY, comment=comment)
    return buffer.getvalue()
