"""Early stopping."""

from coldframe.configs.experiment import TrainerConfig
from coldframe.engine.callbacks.base import Callback, RunState
from coldframe.engine.runs.metrics_file import Line


class EarlyStopping(Callback):
    def on_evaluation(self, run: RunState, line: Line) -> None:
        if out_of_patience(run.config.trainer, run.scores_since_best):
            run.stop("the score has ceased to improve")


def out_of_patience(trainer: TrainerConfig, scores_since_best: int | None) -> bool:
    patience = trainer.early_stopping_patience
    return patience is not None and (scores_since_best or 0) >= patience
