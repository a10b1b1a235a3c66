"""NumPy files that users bring. Pickles are never loaded."""

import io
import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np

from coldframe import files
from coldframe.errors import DataError

_UNREADABLE = (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error)


def load_arrays(path: files.PathLike) -> dict[str, np.ndarray]:
    """The arrays of an .npz file by name, or that of an .npy file under "array"."""
    try:
        loaded = np.load(io.BytesIO(files.read_bytes(path)), allow_pickle=False)
        return {"array": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except _UNREADABLE as error:
        reason = "it holds Python objects, or is no NumPy file" if "pickle" in str(error) else error
        raise DataError(
            f"{path}: cannot be read ({reason}). Save plain arrays with np.save or np.savez."
        ) from error


def peek_shapes(path: Path) -> list[tuple[int, ...]]:
    """The shapes of a file's arrays, from their headers alone; none if it cannot be read."""
    try:
        if path.suffix.lower() == ".npy":
            with open(path, "rb") as stream:
                return [_shape(stream)]
        with zipfile.ZipFile(path) as archive:
            return [_shape(archive.open(name)) for name in archive.namelist()]
    except _UNREADABLE:
        return []


def _shape(stream: IO[bytes]) -> tuple[int, ...]:
    npy = np.lib.format
    is_first = npy.read_magic(stream) == (1, 0)
    return (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(stream)[0]
