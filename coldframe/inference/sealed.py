"""Folders of labels that `predict` may replace, but only while nobody has corrected them."""

import contextlib
import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from coldframe import files
from coldframe.errors import UserError

SEAL = ".coldframe"
"""Holds the digest of the folder as it was written."""


def check(folder: Path) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / SEAL).is_file() or (folder / SEAL).read_bytes() != _digest(folder):
        raise UserError(
            f"{folder}: holds files that this command did not write, or that have changed since, "
            "so it is left alone. Move it, or choose another --out."
        )


@contextlib.contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """An empty folder, which takes the place of `folder` when the block ends, in any way."""
    check(folder)
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
    finally:
        (partial / SEAL).write_bytes(_digest(partial))
        check(folder)
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)


def _digest(folder: Path) -> bytes:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.name not in (SEAL, ".DS_Store"):
            digest.update(ascii((path.relative_to(folder).parts, files.sha256(path))).encode())
    return digest.hexdigest().encode()
