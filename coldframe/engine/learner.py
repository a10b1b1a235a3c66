"""A task's model and optimiser on their devices, and their state as named arrays."""

import copy
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from coldframe.configs.data import DataConfig
from coldframe.configs.experiment import ExperimentConfig, TaskConfig
from coldframe.dataloaders.parser import Labels
from coldframe.dataloaders.reader import Stream
from coldframe.engine.feature_cache import FEATURES, FeatureCache
from coldframe.engine.optim import groups
from coldframe.engine.optim.optimizer import Optimizer
from coldframe.engine.strategy import Cluster, compute_dtype
from coldframe.errors import ConfigError, UserError
from coldframe.models.trunk import Trunk
from coldframe.models.weights import named_weights
from coldframe.ops.tuning import internals
from coldframe.tasks.base import Task


def build_model(task: Task[Any], dtype: str = "float32") -> keras.Model:
    """The task's model, computing in `dtype` with float32 weights."""
    outer = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32" if dtype == "float32" else f"mixed_{dtype}")
    try:
        with internals.plain_eager_ops():
            model = task.build_model()
    finally:
        keras.config.set_dtype_policy(outer)
    if not model.weights:
        raise UserError(f"{type(task).__name__}.build_model gave a model that is not built yet.")
    return model


def _freeze_to_level(model: keras.Model, config: TaskConfig) -> None:
    level = config.init_checkpoint and config.freeze_to_level
    if not (config.freeze_backbone or level):
        return
    if "backbone" not in [layer.name for layer in model.layers]:
        raise ConfigError("The backbone is to be frozen, but this model has none.")
    backbone = model.get_layer("backbone")
    if config.freeze_backbone:  # A parameter group sees to it.
        return
    outputs = {**getattr(backbone, "finer", {}), **backbone.output}
    if str(level) in outputs:
        keras.Model(backbone.input, outputs[str(level)]).trainable = False
    else:
        levels = ", ".join(outputs)
        raise ConfigError(f"task.freeze_to_level is {level}; the backbone has levels {levels}.")


class Learner:
    def __init__(self, config: ExperimentConfig, task: Task[Any], cluster: Cluster) -> None:
        self.config, self.task, self.cluster = config, task, cluster
        self.dtype = compute_dtype(config.runtime, cluster)
        loss_scale = config.runtime.loss_scale or ("dynamic" if self.dtype == "float16" else None)
        optimization = config.trainer.optimizer_config
        task_groups = task.config.parameter_groups(optimization)
        keras.utils.set_random_seed(config.runtime.seed)
        with cluster.strategy.scope():
            self.model = build_model(task, self.dtype)
            groups.check_patterns(self.model, optimization.parameter_groups)
            _freeze_to_level(self.model, task.config)
            groups.freeze(self.model, [*task_groups, *optimization.parameter_groups])
            self.optimizer = Optimizer(
                self.model,
                optimization,
                train_steps=config.trainer.train_steps or 1,
                l2_weight_decay=task.l2_weight_decay,
                loss_scale=loss_scale,
                task_groups=task_groups,
            )
        self._agree = tf.function(lambda: cluster.strategy.run(self._average), autograph=False)
        self._trunk: Trunk | None = None
        self.cache: FeatureCache | None = None

    def use_cache(self, folder: Path | None = None, rows: int | None = None) -> None:
        """If `cached_views` asks for it. `rows` is the number of training examples to store."""
        if isinstance(views := self.task.config.cached_views, int):
            data = self.task.config.train_data
            if not rows:
                rows = views * self.task.epoch_size(data)
                if data.repeat_factor_threshold:  # Every example must be among them.
                    rows = max(rows, self.task.batch_reader(data).count_drawn())
            self._trunk = Trunk(self.model)
            self.cache = FeatureCache(self.task, self._trunk, rows, folder)

    def for_scoring(self) -> "Learner":
        """Itself; or where a CPU chose bfloat16, a twin in float32, as `predict` is."""
        is_chosen = self.config.runtime.mixed_precision_dtype == "auto"
        if self.dtype == "float32" or not (is_chosen and self.cluster.is_one_cpu):
            return self
        twin = copy.copy(self)
        with self.cluster.strategy.scope():
            twin.dtype, twin.model = "float32", build_model(self.task)
        twin.model.trainable = False
        twin.take_weights(self)
        if self.cache:
            twin._trunk = Trunk(twin.model)
            twin.cache = self.cache.of(twin._trunk)
        return twin

    def take_weights(self, other: "Learner") -> None:
        if other is not self:
            theirs = named_weights(other.model)
            for name, weight in named_weights(self.model).items():
                weight.assign(theirs[name])

    def batches(
        self, data: DataConfig, context: tf.distribute.InputContext, stream: Stream
    ) -> tf.data.Dataset:
        if self.cache:
            return self.cache.rows(data, self.config.runtime.seed).batches(data, context, stream)
        return self.task.build_batches(data, context, stream)

    def outputs(self, inputs: Any, labels: Labels, *, training: bool) -> Any:
        """The model's, for a prepared batch, with any features that the cache has put in it."""
        with self._trunk.supplying(labels.get(FEATURES)) if self._trunk else nullcontext():
            return self.model(inputs, training=training)

    @property
    def step(self) -> int:
        return int(self.optimizer.step.numpy())

    @property
    def output_names(self) -> list[str | None]:
        """Checkpoints hold them, so that another run can take each class's weights by name."""
        return self.task.output_names(self.config.task.as_dict())

    @property
    def loss_factor(self) -> int:
        """A loss that its task multiplies by the size of a batch must grow with the whole step."""
        grows = self.task.config.loss_grows_with_batch
        return self.config.trainer.gradient_accumulation_steps if grows else 1

    @property
    def variables(self) -> dict[str, tf.Variable]:
        model = {f"model/{name}": w.value for name, w in named_weights(self.model).items()}
        return model | self.optimizer.variables

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(variable.numpy()) for name, variable in self.variables.items()}

    def restore(self, arrays: Mapping[str, np.ndarray], source: str) -> None:
        """Needs every weight of the model. Optimiser state that is absent starts afresh."""
        variables = self.variables
        for name, variable in variables.items():
            fits = name in arrays and arrays[name].shape == tuple(variable.shape)
            if name.startswith("model/") and not fits:
                raise ConfigError(
                    f"{source}: has no weight {name} of shape {tuple(variable.shape)}, so it is "
                    "from another model. Use the run's own params.yaml."
                )
        for name, variable in variables.items():
            # An average that is new to the run starts at its weight.
            stand_in = "model/" + name.removeprefix("ema/")
            if (value := arrays.get(name, arrays.get(stand_in))) is not None:
                variable.assign(value)

    def agree_on_statistics(self) -> None:
        """Averages batch-norm statistics over replicas, so that all evaluate and save the same."""
        if self.cluster.replicas > 1 and self.optimizer.statistics:
            self._agree()

    def _average(self) -> None:
        statistics = self.optimizer.statistics
        values = [tf.identity(variable) for variable in statistics]
        means = tf.distribute.get_replica_context().all_reduce("MEAN", values)
        for variable, mean in zip(statistics, means, strict=True):
            variable.assign(mean)
