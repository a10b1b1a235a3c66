"""Fetches and reads `.safetensors` files, from Hugging Face or a disk."""

import logging
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coldframe import files
from coldframe.configs.models import DETR_WEIGHTS, DINOV2_WEIGHTS
from coldframe.console import log
from coldframe.errors import UserError

IMAGENET = {18: "timm/resnet18.a1_in1k", 50: "timm/resnet50.a1_in1k"}
HUB_PREFIX = "hf://"
HUB_FILE = "model.safetensors"
SCRATCH = ", or set init_checkpoint to null to train from scratch."


class Unreachable(UserError):
    def __init__(self, message: str, repository: str, revision: str) -> None:
        super().__init__(message)
        self.repository, self.revision = repository, revision


class Pin(NamedTuple):
    """The commit of a hub model, and the SHA-256 of its `HUB_FILE` there."""

    revision: str
    sha256: str


PINS = {
    IMAGENET[18]: Pin(
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    IMAGENET[50]: Pin(
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
    DINOV2_WEIGHTS: Pin(
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    DETR_WEIGHTS: Pin(
        "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
        "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    ),
}


def locate(source: str) -> str:
    """The path of the weights, which are downloaded if they are not on this machine yet.

    A hub name is OWNER/NAME[@REVISION][/FILE]. Without a revision it takes its pin, or else main.
    """
    if source.endswith(".safetensors") and not source.startswith(HUB_PREFIX):
        return source
    model = source.removeprefix(HUB_PREFIX)
    name = HUB_FILE
    if model.endswith(".safetensors"):
        *parts, name = model.split("/", 2)
        model = "/".join(parts)
    repository, _, revision = model.partition("@")
    if not revision and name == HUB_FILE and repository in PINS:
        return _pinned(repository, PINS[repository])
    path = _from_hub(repository, name, revision or "main")
    if not revision:
        # The cache keeps a file as snapshots/COMMIT/FILE.
        commit = Path(path).parents[name.count("/")].name
        fixed = f"{HUB_PREFIX}{repository}@{commit}/{name}"
        log.info(f"{source} may change on the hub. These very weights are {fixed}")
    return path


def fetch_beside_weights(source: str, name: str) -> str:
    """The path of a file of hf://OWNER/NAME[@REVISION]. That commit's weights lie beside it."""
    repository, _, revision = source.removeprefix(HUB_PREFIX).partition("@")
    path = _from_hub(repository, name, revision or "main")
    _from_hub(repository, HUB_FILE, commit := Path(path).parent.name)
    if not revision:
        log.info(f"{source} may change on the hub. This very model is {source}@{commit}")
    return path


def _pinned(repository: str, pin: Pin) -> str:
    path = _from_hub(repository, HUB_FILE, pin.revision)
    if (found := files.sha256(path)) != pin.sha256:
        raise UserError(
            f"{os.path.realpath(path)}: is not the published {HUB_FILE} of {repository}: its "
            f"SHA-256 is {found}, not {pin.sha256}. Delete it, and it is downloaded again. If it "
            "still differs, check the mirror or proxy that serves it (HF_ENDPOINT)."
        )
    return path


def _from_hub(repository: str, name: str, revision: str) -> str:
    import huggingface_hub
    from huggingface_hub import errors

    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.ERROR)  # It logs each retry, and advertises accounts.
    try:
        cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision)
        if isinstance(cached, str):
            return cached
        return huggingface_hub.hf_hub_download(repository, name, revision=revision)
    except Exception as error:  # The hub's HTTP client, and so its errors, vary by version.
        wrong_name = errors.RepositoryNotFoundError, errors.HFValidationError
        if isinstance(error, wrong_name):
            problem = "Hugging Face has no public model of this name. Check the spelling"
        elif isinstance(error, errors.RevisionNotFoundError):
            problem = f"the model has no revision {revision}. Name another after the @"
        elif isinstance(error, errors.EntryNotFoundError) and not isinstance(
            error, errors.LocalEntryNotFoundError
        ):
            problem = f"the model has no file {name}. Choose another model"
        else:
            problem = (
                f"cannot be downloaded ({type(error).__name__}). Check the network, or fetch "
                f"https://huggingface.co/{repository}/resolve/{revision}/{name} on another machine "
                "and set init_checkpoint to that file"
            )
            raise Unreachable(f"{repository}: {problem}{SCRATCH}", repository, revision) from error
        raise UserError(f"{repository}: {problem}{SCRATCH}") from error
    finally:
        hub_log.setLevel(level)


def read_metadata(path: str) -> dict[str, str]:
    """That of a safetensors file's header, or nothing for any other file."""
    import safetensors

    try:
        with safetensors.safe_open(path, "numpy") as file:
            return file.metadata() or {}
    except (safetensors.SafetensorError, OSError):
        return {}


def read_safetensors(path: str) -> dict[str, np.ndarray]:
    import safetensors.numpy

    try:
        with files.reading(path):
            return safetensors.numpy.load(files.read_bytes(path))
    except safetensors.SafetensorError as error:
        raise UserError(
            f"{path}: is not a whole safetensors file ({error}). Delete it and fetch it again."
        ) from error
    except KeyError as error:
        raise UserError(f"{path}: holds {error} values. Save the weights as float32.") from error
