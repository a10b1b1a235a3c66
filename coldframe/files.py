"""Files on a local disk or in a bucket. TensorFlow is loaded only for a `scheme://` path."""

import codecs
import contextlib
import functools
import glob as local_glob
import hashlib
import os
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from coldframe.errors import UserError

PathLike = str | os.PathLike[str]


def is_remote(path: PathLike) -> bool:
    return "://" in os.fspath(path)


_LOCAL = SimpleNamespace(
    GFile=open,
    exists=os.path.exists,
    isdir=os.path.isdir,
    makedirs=functools.partial(os.makedirs, exist_ok=True),
    remove=os.remove,
)


@contextlib.contextmanager
def _file_system(path: PathLike) -> Iterator[Any]:
    """`tf.io.gfile`, raising the OSError that a local file would; or its local likeness."""
    if not is_remote(path):
        yield _LOCAL
        return
    import tensorflow as tf

    try:
        yield tf.io.gfile
    except tf.errors.NotFoundError as error:
        raise FileNotFoundError(2, "No such file or directory", os.fspath(path)) from error
    except tf.errors.OpError as error:
        raise OSError(5, error.message, os.fspath(path)) from error


@contextlib.contextmanager
def reading(path: PathLike, error: type[UserError] = UserError) -> Iterator[None]:
    """Raises `error` in place of an OSError, for a path that the user gave."""
    try:
        yield
    except OSError as cause:
        raise error(f"{path}: cannot be read: {cause.strerror}. Check the path.") from cause


def exists(path: PathLike) -> bool:
    with _file_system(path) as system:
        return bool(system.exists(path))


def is_dir(path: PathLike) -> bool:
    with _file_system(path) as system:
        return bool(system.isdir(path))


def size(path: PathLike) -> int:
    return signature(path)[0]


def signature(path: PathLike) -> tuple[int, int]:
    """The size, and a time in nanoseconds that every change moves; 0 where none is kept."""
    if not is_remote(path):
        status = os.stat(path)
        # The change time shows an edit whose author put the modification time back.
        return status.st_size, max(status.st_mtime_ns, status.st_ctime_ns)
    with _file_system(path) as system:
        remote = system.stat(path)
        return int(remote.length), int(remote.mtime_nsec)


def sha256(path: PathLike) -> str:
    """Of the file's content, read a piece at a time."""
    digest = hashlib.sha256()
    with open_bytes(path) as stream:
        while piece := stream.read(2**20):
            digest.update(piece)
    return digest.hexdigest()


def glob(pattern: str) -> list[str]:
    """Sorted matches. A folder that exists is taken as written, even if named `data [v2]`."""
    if is_remote(pattern):
        try:
            with _file_system(pattern) as system:
                return sorted(system.glob(pattern))
        except FileNotFoundError:
            return []
    if os.path.exists(pattern):
        return [pattern]
    folder, name = os.path.split(pattern)
    if os.path.isdir(folder):
        pattern = os.path.join(local_glob.escape(folder), name)
    return sorted(local_glob.glob(pattern))


def read_bytes(path: PathLike, limit: int | None = None) -> bytes:
    """The file's content, or its first `limit` bytes."""
    with open_bytes(path) as stream:
        return bytes(stream.read(-1 if limit is None else limit))


def read_text(path: PathLike, *, max_bytes: int, error: type[UserError] = UserError) -> str:
    """A user's text file: UTF-8, or UTF-16 with its byte-order mark. Line ends become "\\n"."""
    with reading(path, error):
        stated = size(path)
        # A pipe or a device states no size, and may never end.
        content = b"" if stated > max_bytes else read_bytes(path, None if stated else max_bytes + 1)
    if max(stated, len(content)) > max_bytes:
        raise error(f"{path}: is larger than the limit of {max_bytes:,} bytes.")
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as cause:
        line = content.count(b"\n", 0, cause.start) + 1
        raise error(f"{path}:{line}: is not UTF-8 text. Save the file as UTF-8.") from cause
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: PathLike, content: bytes | memoryview | str) -> None:
    """Replaces `path` whole, or leaves it as it was."""
    data = content.encode() if isinstance(content, str) else content
    # A bucket has no locks to keep two writers from one temporary file.
    partial = os.fspath(path) + (f".{uuid.uuid4().hex}" if is_remote(path) else "") + ".partial"
    make_dirs(os.path.dirname(path) or ".")
    try:
        if is_remote(path):
            with _file_system(path) as system:
                with system.GFile(partial, "wb") as stream:
                    stream.write(bytes(data))
                system.rename(partial, path, overwrite=True)
        else:
            with open(partial, "wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(partial, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            remove(partial)
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


@contextlib.contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    with _file_system(path) as system, system.GFile(path, "rb") as stream:
        yield stream


class Staged:
    """A file too large for `write_atomically`. It is written at the local `path` first."""

    def __init__(self, target: str) -> None:
        self._target, self.path = target, f"{target}.partial"
        make_dirs(os.path.dirname(target) or ".")
        if is_remote(target):
            self.path = os.path.join(tempfile.gettempdir(), uuid.uuid4().hex)

    def publish(self) -> None:
        if not is_remote(self._target):
            return os.replace(self.path, self._target)
        with _file_system(self._target) as system:
            system.copy(self.path, self._target, overwrite=True)
        os.remove(self.path)


def make_dirs(path: PathLike) -> None:
    with _file_system(path) as system:
        system.makedirs(path)


def remove(path: PathLike) -> None:
    with _file_system(path) as system:
        system.remove(path)


def cache_dir() -> Path:
    """Where converted and generated datasets are kept: `$COLDFRAME_CACHE`, or the user's cache."""
    if chosen := os.environ.get("COLDFRAME_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "coldframe"
