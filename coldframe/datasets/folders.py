"""Finds one's way in a converted folder, on a disk or in a bucket."""

import os
import re

from coldframe import files
from coldframe.datasets import output


def converted_folder(input_path: str) -> str | None:
    """The folder, if `input_path` names a converted one or its data.yaml."""
    if not files.is_remote(input_path):
        path = os.path.abspath(os.path.expanduser(input_path))
    elif re.search(r"[*?]|\.(tf)?record(\.\w+|-\d+-of-\d+)?$", input_path):
        return None  # Plainly records, which spares a request.
    else:
        path = input_path.rstrip("/")
    folder = os.path.dirname(path) if os.path.basename(path) == output.CONFIG else path
    return folder if output.is_converted(folder) else None


def shards(folder: str, split: str) -> str:
    """The pattern of one split's record files."""
    return os.path.join(folder, f"{split}-*.tfrecord")
