"""What differs between two configs."""

from collections.abc import Mapping
from typing import Any

from coldframe import registry
from coldframe.configs.experiment import ExperimentConfig

LARGE_BATCH_CHANGE = 4


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        is_group = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{name}.") if is_group else {f"{prefix}{name}": value}
    return flat


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The old and new value of each key that differs. Absent keys and empty lists are null."""
    before, after = flatten(old), flatten(new)
    pairs = {key: (before.get(key), after.get(key)) for key in before | after}
    return {key: pair for key, pair in pairs.items() if _or_null(pair[0]) != _or_null(pair[1])}


def _or_null(value: Any) -> Any:
    return None if value == [] else value


def advice(config: ExperimentConfig) -> list[str]:
    """Notes on settings that are allowed but rarely meant."""
    if config.experiment not in registry.experiments.names() or config.task.loss_grows_with_batch:
        return []
    recipe: ExperimentConfig = registry.experiments.get(str(config.experiment))()
    ratio = config.examples_per_step / recipe.examples_per_step
    rates = [c.trainer.optimizer_config.learning_rate for c in (recipe, config)]
    peaks = [getattr(rate.get(), "peak", None) for rate in rates]
    if ratio > 1 / LARGE_BATCH_CHANGE or peaks[0] is None or peaks[0] != peaks[1]:
        return []
    return [
        f"The batch is {config.examples_per_step}, but the learning rate {peaks[0]:g} was chosen "
        f"for {recipe.examples_per_step}. Training may diverge: try {peaks[0] * ratio:.2g} under "
        "trainer.optimizer_config.learning_rate, or raise trainer.gradient_accumulation_steps. "
        f"task.train_data.reference_batch_size={recipe.examples_per_step} scales rate and steps."
    ]
