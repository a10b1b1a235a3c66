"""Settings of the callbacks that send a run to an experiment tracker."""

from typing import Literal

from coldframe.configs.base import Config, setting


class MlflowConfig(Config):
    tracking_uri: str = setting(
        "", "The server or store; default MLFLOW_TRACKING_URI, or MLflow's."
    )
    experiment: str = setting("", "Default MLFLOW_EXPERIMENT_NAME, or coldframe.")
    name: str = setting("", "Of the tracked run; default that of the run directory.")


class WandbConfig(Config):
    project: str = setting("", "Default WANDB_PROJECT, or coldframe.")
    entity: str = setting("", "The team; default WANDB_ENTITY, or the account's own.")
    name: str = setting("", "Of the tracked run; default that of the run directory.")
    mode: Literal["online", "offline"] | None = setting(None, "null takes WANDB_MODE, or online.")
