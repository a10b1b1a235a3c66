"""From a folder of labels to an experiment: `coldframe train --data`, and `coldframe.train`."""

import itertools
import math
import os
import shlex
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coldframe import files, registry
from coldframe.configs.auto import Means
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loading import nodes
from coldframe.configs.loading.loader import Overrides, from_layers, named_experiment, read_layers
from coldframe.configs.loading.merge import Merger
from coldframe.configs.starters import DatasetFacts, choose_recipe
from coldframe.console import log, show_log
from coldframe.datasets import Source, output
from coldframe.datasets.cache import records_folder
from coldframe.datasets.registry import DEMO_PREFIX, find_formats
from coldframe.datasets.tfrecord import holds_records
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.continuation import begun_with, same_data
from coldframe.engine.runs.directory import RunDirectory
from coldframe.engine.startup import import_tensorflow_quietly
from coldframe.errors import ConfigError, DataError

if TYPE_CHECKING:
    from coldframe.engine.callbacks.base import Callback
    from coldframe.inference.predictor import Predictor


def train(
    data: files.PathLike,
    *,
    minutes: float | None = None,
    experiment: str | None = None,
    model_dir: files.PathLike | None = None,
    config_files: Iterable[files.PathLike] | files.PathLike = (),
    overrides: Overrides | Iterable[Overrides] | None = None,
    callbacks: Iterable["Callback"] = (),
) -> "Predictor":
    """`coldframe train --data`, giving the trained model as `load` does. It resumes likewise.

    model = coldframe.train("my_dataset", minutes=10)
    """
    started = time.monotonic()
    if minutes is not None and not 0 < minutes < math.inf:
        raise ConfigError(f"minutes is {minutes}. Give a number above 0.")
    show_log()
    layers = read_layers(config_files, overrides)
    folder = os.fspath(model_dir) if model_dir else None
    import_tensorflow_quietly(is_command=False)
    config, folder = start_from(os.fspath(data), layers, experiment, folder, minutes)
    from coldframe.engine.run import run
    from coldframe.inference.predictor import load

    run(config, folder, callbacks=callbacks, minutes=minutes, started=started)
    return load(folder)


def start_from(
    data: str,
    layers: list[nodes.Node],
    experiment: str | None,
    model_dir: str | None,
    minutes: float | None,
    tpu: str | None = None,
) -> tuple[ExperimentConfig, str]:
    """With the run directory. The dataset's settings lie over the recipe's, under the `layers`."""
    name = experiment or named_experiment(layers)
    folder = _records(data, from_layers(name, []).task.label_kind if name else None)
    dataset = nodes.from_file(os.path.join(folder, output.CONFIG))
    model_dir = os.path.expanduser(model_dir or _directory(data, minutes, name, folder))
    # A run keeps its recipe, though the machine may measure slower today.
    name = name or begun_with(model_dir, trains=True).get("experiment")
    if not name:
        means = _means(minutes, tpu, layers)
        name, reason = choose_recipe(_facts(folder, dataset.typed()), means, data)
        log.info(f"The recipe is {name}: {reason}.")
    return from_layers(name, [dataset, *layers]), model_dir


def next_commands(config: ExperimentConfig, model_dir: str) -> str:
    from coldframe.tasks.base import Task

    run = f"--model_dir={shlex.quote(model_dir)}"
    commands = {f"predict {run} --out=predictions INPUT": "try it on new files"}
    if config.task.test_data.input_path:
        commands[f"evaluate {run} --split=test"] = "score it on the test split"
    if registry.task_class(config.task).build_reviewer is not Task.build_reviewer:
        commands[f"review {run} --out=review"] = "find wrong labels"
    commands[f"export {run} --format=onnx --out=model.onnx"] = "ship it"
    said = ""
    if best := Checkpoints(model_dir).best():
        step, metric, value = (best.state[key] for key in ("step", "metric", "value"))
        said = f"These commands use the best weights, of step {step}: {metric} {value:.4g}.\n"
    return f"{said}Next:" + "".join(
        f"\n  coldframe {line}  # {why}" for line, why in commands.items()
    )


def _records(source: str, task: str | None) -> str:
    if not output.converted_folder(source) and not source.startswith(DEMO_PREFIX):
        if files.is_remote(source):
            raise DataError(
                f"{source}: is not a converted dataset, and only those are read from a bucket. "
                "Run `coldframe convert` on a disk, and copy its output there."
            )
        if holds_records(path := Path(source).expanduser()) and not find_formats(Source(path)):
            raise DataError(
                f"{source}: holds records, which do not say what they are for. Name a recipe with "
                "--experiment, and the records in task.train_data.input_path, not in --data."
            )
    try:
        return records_folder(source, task=task)
    except DataError as error:
        if " --" not in str(error):
            raise
        command = f"coldframe convert {shlex.quote(source)} --out=FOLDER"
        raise DataError(
            f"{error}\nSuch flags go to `{command}`. Then use --data=FOLDER."
        ) from error


def _directory(data: str, minutes: float | None, experiment: str | None, folder: str) -> str:
    """`runs/cells-15min`, or `runs/cells-15min-2` if that one has learnt from other data."""
    source = Path(os.path.abspath(os.path.expanduser(data.removeprefix(DEMO_PREFIX))))
    if not source.is_dir():
        source = source.parent if source.stem == "data" else source.with_suffix("")
    parts = [experiment, source.name, f"{minutes:g}min" if minutes else None]
    first = os.path.join("runs", "-".join(filter(None, parts)))
    shards = files.glob(output.shards(folder, "train"))
    paths = itertools.chain([first], (f"{first}-{number}" for number in itertools.count(2)))
    path = next(
        path
        for path in paths
        if not begun_with(path, trains=True) or same_data(RunDirectory(path), shards)[1]
    )
    if path != first:
        log.info(f"{first} has learnt from other data, so this run is {path}.")
    return path


def _facts(folder: str, settings: Any) -> DatasetFacts:
    from coldframe.dataloaders.survey import usual_box_side

    summary = output.read_summary(folder)
    side = usual_box_side(files.glob(output.shards(folder, "train")))
    return DatasetFacts(output.all_counts(summary), summary["classes"], settings["task"], side)


def _means(minutes: float | None, tpu: str | None, layers: list[nodes.Node]) -> Means:
    import_tensorflow_quietly()
    import tensorflow as tf

    from coldframe.engine.plan import means_of
    from coldframe.engine.strategy import split_cpu

    accelerators = bool(tpu) or len(tf.config.list_physical_devices("GPU"))
    if os.environ.get("TF_CONFIG") and not accelerators:
        return Means()  # Workers must choose alike, so they do not go by their own speed.
    # Timing the CPU fixes TensorFlow's devices. Faults in the layers are told with the recipe.
    merger = Merger(settings := ExperimentConfig())
    for layer in layers:
        merger.apply(layer)
    split_cpu(settings.runtime.num_cpu_devices)
    return means_of(minutes, accelerators)
