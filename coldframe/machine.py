"""What this machine has, as far as can be told without TensorFlow."""

import importlib.metadata
import os
import subprocess
from typing import NamedTuple

OLDEST_DRIVER = 525
"""For CUDA 12, which TensorFlow is built with."""
GPU_INSTALL = 'In coldframe\'s folder, run: pip install ".[gpu]"'


class Card(NamedTuple):
    name: str
    memory: int | None
    """In bytes. A card that shares the host's memory states none."""
    driver: str


class Nvidia(NamedTuple):
    cards: list[Card]
    fault: str = ""
    """What a driver that is installed, but does not work, says."""


def nvidia() -> Nvidia | None:
    """None if there is no driver. Its own tool is asked, which WSL and containers also have."""
    query = ["--query-gpu=name,memory.total,driver_version", "--format=csv,noheader,nounits"]
    try:
        answer = subprocess.run(["nvidia-smi", *query], capture_output=True, text=True, timeout=20)
    except OSError:
        return None
    except subprocess.TimeoutExpired:
        return Nvidia([], "no answer in 20 seconds")
    rows = [line.rsplit(", ", 2) for line in answer.stdout.splitlines()]
    if answer.returncode or not rows or any(len(row) != 3 for row in rows):
        return Nvidia([], (answer.stdout + answer.stderr).strip().partition("\n")[0] or "no card")
    return Nvidia([Card(n, int(mib) * 2**20 if mib.isdigit() else None, d) for n, mib, d in rows])


def why_no_gpu(*, is_cuda_build: bool) -> str | None:
    """For a TensorFlow that sees no GPU. None if there is no driver, so none was expected."""
    if (found := nvidia()) is None:
        return None
    if found.fault:
        return f"nvidia-smi fails: {found.fault} Repair the driver; after an upgrade, reboot."
    card, chosen = found.cards[0], os.environ.get("CUDA_VISIBLE_DEVICES")
    start = f"The {card.name} is not used, because"
    first = (chosen or "").partition(",")[0].strip()
    names_one = first in map(str, range(len(found.cards))) or first.startswith(("GPU-", "MIG-"))
    if chosen is not None and not names_one:
        return f'{start} CUDA_VISIBLE_DEVICES is "{chosen}". Unset it to use the card.'
    if not is_cuda_build:
        return (
            f"{start} this TensorFlow was built without CUDA. Only its Linux build has that, so on "
            f"Windows use WSL 2. Remove any tensorflow-cpu. {GPU_INSTALL}"
        )
    if int(card.driver.partition(".")[0]) < OLDEST_DRIVER:
        return f"{start} its driver is {card.driver}. Install {OLDEST_DRIVER} or later."
    if not version_of("nvidia-cudnn-cu12"):
        return f"{start} the CUDA libraries are not installed. {GPU_INSTALL}"
    return (
        f"{start} TensorFlow could not load CUDA. To see which library fails, run: "
        "TF_CPP_MIN_LOG_LEVEL=0 TF_CPP_VMODULE=dso_loader=1 coldframe doctor"
    )


def version_of(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def host_memory() -> int:
    """In bytes."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def gigabytes(size: float) -> str:
    return f"{size / 2**30:.1f} GB"
