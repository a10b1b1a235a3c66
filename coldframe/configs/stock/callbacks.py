"""The stock callbacks that a config can name."""

from coldframe import registry
from coldframe.configs.trackers import MlflowConfig, WandbConfig

registry.register_variant(
    "callback", "mlflow", MlflowConfig, "coldframe.engine.callbacks.mlflow:Mlflow"
)
registry.register_variant(
    "callback", "wandb", WandbConfig, "coldframe.engine.callbacks.wandb:Wandb"
)
