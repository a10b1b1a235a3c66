"""Keeps a second process out of a run directory."""

import contextlib
import json
import os
import socket
import threading
import time
from collections.abc import Iterator

import filelock

from coldframe import files
from coldframe.errors import UserError

LEASE_SECONDS = 60


@contextlib.contextmanager
def hold(model_dir: str, role: str) -> Iterator[None]:
    """Only one process at a time has each `role`. A killed one does not keep it."""
    path = os.path.join(model_dir, f".{role}.lock")
    busy = f"{model_dir}: another process is {role} there. Stop it, or use another --model_dir."
    with (_lease if files.is_remote(path) else _file_lock)(path, busy):
        yield


@contextlib.contextmanager
def _file_lock(path: str, busy: str) -> Iterator[None]:
    files.make_dirs(os.path.dirname(path))
    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout as error:
        raise UserError(busy) from error
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def _lease(path: str, busy: str) -> Iterator[None]:
    """A bucket has no locks, so the holder keeps rewriting the time in a file."""
    if files.exists(path):
        held = json.loads(files.read_bytes(path))
        if (left := held["time"] + LEASE_SECONDS - time.time()) > 0:
            raise UserError(f"{busy} If {held['host']} was killed, its claim ends in {left:.0f} s.")

    def renew() -> None:
        files.write_atomically(
            path, json.dumps({"host": socket.gethostname(), "time": time.time()})
        )

    def keep() -> None:
        while not released.wait(LEASE_SECONDS / 4):
            with contextlib.suppress(OSError):
                renew()

    renew()
    released = threading.Event()
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        released.set()
        keeper.join()
        files.remove(path)
