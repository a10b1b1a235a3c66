"""Reads a sweep file into trials, each a layer of settings.

grid:                                   # every combination
  trainer.train_steps: [300, 600]
random:                                 # drawn anew for each of `trials`, at each grid point
  task.losses.focal_loss_gamma: {min: 1, max: 3}
  task.model.head.num_convs: [1, 2, 4]
trials: 8
seed: 0
search: optuna                          # chooses the values under `random` by earlier results
"""

import hashlib
import itertools
import math
import random
from typing import Any, Literal, NamedTuple

from coldframe.configs.base import Config, Rules, setting
from coldframe.configs.loading import nodes
from coldframe.configs.loading.merge import merged
from coldframe.configs.loading.nodes import Node
from coldframe.configs.loading.scalars import Mismatch, read_scalar
from coldframe.errors import ConfigError, did_you_mean

MAX_TRIALS = 1000
SECTIONS = ("grid", "random", "trials", "seed", "search", "prune")


class Range(Config):
    min: float = setting(0.0, "The lowest value.")
    max: float = setting(0.0, "The highest value.")
    log: bool = setting(False, "Draw the logarithm uniformly.")
    integer: bool = setting(False, "Round to a whole number.")


class Trial(NamedTuple):
    name: str
    """Follows from the settings, so a trial keeps its folder when the sweep is widened."""
    layer: Node


class _Method(Config):
    search: Literal["random", "optuna"] = setting("random", "What chooses the values.")
    prune: bool = setting(True, "Whether Optuna stops trials that are behind.")


class Search(NamedTuple):
    """A sweep whose trials are chosen one by one."""

    path: str
    space: dict[str, Range | list[Node]]
    trials: int
    seed: int
    prune: bool

    def trial(self, values: dict[str, Any]) -> Trial:
        """`values` has a number for each range, and an index for each list."""
        chosen = {
            key: _in_range(own, values[key], self.path)
            if isinstance(own, Range)
            else own[values[key]]
            for key, own in self.space.items()
        }
        return _trial(chosen, self.path)

    def described(self) -> dict[str, Any]:
        return {
            key: own.as_dict() if isinstance(own, Range) else list(map(_plain, own))
            for key, own in self.space.items()
        }


def read_search(path: str) -> Search | None:
    """Of a file that `read_sweep` has accepted, if it asks for Optuna."""
    sections = _group(nodes.from_file(path), "a sweep")
    method = merged(_Method(), Node({k: sections[k] for k in SECTIONS[-2:] if k in sections}, path))
    if method.search != "optuna":
        if "prune" in sections:
            raise ConfigError(f"{sections['prune'].place}: prune needs `search: optuna`. Add that.")
        return None
    if "grid" in sections:
        raise ConfigError(
            f"{sections['grid'].place}: Optuna takes no grid. List those under random:."
        )
    space = {
        key: merged(Range(), node) if isinstance(node.value, dict) else _choices(key, node)
        for key, node in _group(sections["random"], "random").items()
    }
    return Search(
        path, space, _number(sections, "trials", 1), _number(sections, "seed", 0), method.prune
    )


def read_sweep(path: str) -> list[Trial]:
    sections = _group(nodes.from_file(path), "a sweep")
    for name, node in sections.items():
        if name not in SECTIONS:
            hint = did_you_mean(name, SECTIONS) or " Put settings under grid: or random:."
            raise ConfigError(f"{node.place}: {name} is not part of a sweep.{hint}")
    grid, drawn = (_group(sections[s], s) if s in sections else {} for s in ("grid", "random"))
    if not grid and not drawn:
        raise ConfigError(f"{path}: varies nothing. List settings under grid: or random:.")
    for key in grid.keys() & drawn.keys():
        raise ConfigError(f"{drawn[key].place}: {key} is under grid too. Keep one.")
    if bool(drawn) != ("trials" in sections):
        raise ConfigError(f"{path}: random: and trials: go together. Give both or neither.")
    choices = [_choices(key, node) for key, node in grid.items()]
    draws, seed = _number(sections, "trials", 1), _number(sections, "seed", 0)
    if (total := math.prod(map(len, choices)) * draws) > MAX_TRIALS:
        raise ConfigError(f"{path}: has {total:,} trials; the limit is {MAX_TRIALS:,}.")
    generator = random.Random(seed)
    samples = [{key: _draw(key, n, generator) for key, n in drawn.items()} for _ in range(draws)]
    trials = [
        _trial(dict(zip(grid, point, strict=True)) | sample, path)
        for point in itertools.product(*choices)
        for sample in samples
    ]
    return list({trial.name: trial for trial in trials}.values())


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(item) for key, item in node.value.items()}
    return [_plain(item) for item in node.value] if isinstance(node.value, list) else node.value


def _trial(values: dict[str, Node], path: str) -> Trial:
    layer = Node(values, path)
    digest = hashlib.sha256(repr(sorted(_plain(layer).items())).encode()).hexdigest()
    return Trial(f"trial-{digest[:8]}", layer)


def _group(node: Node, what: str) -> dict[str, Node]:
    if not isinstance(node.value, dict):
        raise ConfigError(f"{node.place}: {what} must hold `key: value` lines, not {node}.")
    return node.value


def _choices(key: str, node: Node) -> list[Node]:
    if not isinstance(node.value, list) or not node.value:
        raise ConfigError(
            f"{node.place}: {key} must be a dotted key with a list, as `a.b: [1, 2]`."
        )
    return node.value


def _number(sections: dict[str, Node], name: str, least: int) -> int:
    try:
        return (
            read_scalar(sections[name], int, Rules(at_least=least)) if name in sections else least
        )
    except Mismatch as mismatch:
        raise ConfigError(f"{sections[name].place}: {name} {mismatch}") from None


def _draw(key: str, node: Node, generator: random.Random) -> Node:
    if not isinstance(node.value, dict):
        return generator.choice(_choices(key, node))
    bounds = merged(Range(), node)
    if not (bounds.min < bounds.max and math.isfinite(bounds.max - bounds.min)) or (
        bounds.log and bounds.min <= 0
    ):
        raise ConfigError(f"{node.place}: {key} needs min below max, and above 0 with log.")
    low, high = (math.log(value) if bounds.log else value for value in (bounds.min, bounds.max))
    value = generator.uniform(low, high)
    return _in_range(bounds, math.exp(value) if bounds.log else value, node.place)


def _in_range(bounds: Range, value: float, place: str) -> Node:
    return Node(str(round(value)) if bounds.integer else f"{value:.4g}", place)
