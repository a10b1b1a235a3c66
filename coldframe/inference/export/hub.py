"""A packed run with its model card, ready to share as a folder or to upload to Hugging Face."""

import os
from typing import Any

import numpy as np

from coldframe import files
from coldframe.console import log
from coldframe.engine import outputs
from coldframe.engine.runs.packed import SETTINGS, Packed, is_packed_weights, write_packed
from coldframe.errors import ConfigError, UserError
from coldframe.inference.export.graphs import Runner
from coldframe.inference.export.model_card import HEAD, model_card
from coldframe.inference.predictor import Predictor
from coldframe.models.pretrained.hub import HUB_FILE
from coldframe.models.weights import named_weights

CARD = "README.md"


def check_out(out: str) -> None:
    """The folder may hold other files, as a clone of a repository does."""
    outputs.check(os.path.join(out, SETTINGS), lambda _: _is_packed(out))
    outputs.check(os.path.join(out, HUB_FILE), is_packed_weights)


def write(predictor: Predictor, path: str, run: str) -> None:
    config = predictor.config
    if not config.experiment:
        raise ConfigError("Only the run of a registered experiment can be packed.")
    weights = {name: weight.numpy() for name, weight in named_weights(predictor.model).items()}
    write_packed(path, config, predictor.step, weights)
    files.write_atomically(os.path.join(path, CARD), model_card(predictor, run))


def reload(path: str) -> Runner:
    predictor = Predictor(path)

    def run(inputs: dict[str, Any]) -> dict[str, np.ndarray]:
        [prediction] = predictor.predictions([{k: v[0] for k, v in inputs.items()}], 1)
        return {name: values[None] for name, values in prediction.items()}

    return run


def publish(path: str, out: str) -> None:
    """A card that is there may hold its author's words, so the new one goes beside it."""
    for name in (HUB_FILE, SETTINGS, CARD):
        content, target = files.read_bytes(os.path.join(path, name)), os.path.join(out, name)
        if name == CARD and files.exists(target) and files.read_bytes(target) != content:
            target = os.path.join(out, "README.new.md")
            outputs.check(target, lambda card: files.read_bytes(card).startswith(HEAD.encode()))
            log.warning(f"{out} has another {CARD}, which is kept. The new card is {target}.")
        files.write_atomically(target, content)


def _is_packed(folder: str) -> bool:
    try:
        return bool(Packed.find(folder))
    except UserError:
        return False
