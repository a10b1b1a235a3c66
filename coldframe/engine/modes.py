"""What a run may be asked to do."""

from coldframe.errors import ConfigError, did_you_mean

MODES = ("train", "eval", "train_and_eval", "train_and_post_eval", "continuous_eval")


def check_mode(mode: str) -> None:
    if mode not in MODES:
        hint = did_you_mean(mode, MODES)
        raise ConfigError(f'"{mode}" is not a mode.{hint} Modes: {", ".join(MODES)}.')
