"""`report.html`: the latest evaluation and the run's history, in one file that opens offline."""

import contextlib
import gc
import json
import os
import re
from collections.abc import Iterator, Sequence

from coldframe import files, registry
from coldframe.configs.compare import differences
from coldframe.configs.experiment import ExperimentConfig
from coldframe.console import Plot, Table
from coldframe.dataloaders.source import match_files
from coldframe.datasets import output
from coldframe.drawing import html
from coldframe.drawing.plots import svg
from coldframe.drawing.sheet import png_bytes
from coldframe.engine.callbacks.base import Callback, RunState
from coldframe.engine.runs.directory import CALLBACKS, RunDirectory
from coldframe.engine.runs.metrics_file import Line, MetricsFile, curve
from coldframe.engine.validation import Evaluation
from coldframe.errors import UserError, plural
from coldframe.evaluation.advice import from_history

REPORT = "report.html"
PICTURE = "validation.png"
METRICS_PLOTTED = 3


class Report(Callback):
    def __init__(self) -> None:
        self._written: dict[str, str] = {}

    def on_evaluation(self, run: RunState, line: Line) -> None:
        if line["split"] != "validation" or not (evaluation := run.evaluation):
            return
        directory, config = RunDirectory(run.model_dir), run.config
        if run.mode == "eval" and config.experiment and files.exists(directory.params_path):
            config = directory.config(without=[CALLBACKS])  # What the weights were trained with.
        history, task = MetricsFile(run.model_dir).read(), run.task
        scored = curve(
            [own for own in history if own["step"] <= run.step], "validation", task.main_metric
        )
        advice = from_history(task.main_metric, task.higher_is_better, scored, line)
        metric = config.trainer.best_checkpoint_eval_metric or task.main_metric
        write_report(run.model_dir, config, run.step, evaluation, history, metric, list(advice))
        if evaluation.pictures:
            path = self._written["Picture"] = os.path.join(run.model_dir, PICTURE)
            files.write_atomically(path, png_bytes(evaluation.sheet()))
        self._written["Report"] = os.path.join(run.model_dir, REPORT)

    def on_end(self, run: RunState) -> None:
        for title, path in self._written.items():
            print(f"{title}: {path}")


@contextlib.contextmanager
def _freeing_cycles() -> Iterator[None]:
    """Frees what the block leaves in reference cycles, as matplotlib does with every figure.

    Left to the collector, a figure lives long enough to count as old. Old objects are searched
    very rarely in a process that holds as many as TensorFlow's graphs.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.collect(0)
        if was_enabled:
            gc.enable()


@_freeing_cycles()
def write_report(
    model_dir: str,
    config: ExperimentConfig,
    step: int,
    evaluation: Evaluation,
    history: Sequence[Line],
    best_metric: str,
    advice: Sequence[str] = (),
) -> None:
    scores = evaluation.scores
    worst = [html.figure(picture, caption) for caption, picture in evaluation.worst]
    legend = evaluation.legend and f" ({evaluation.legend})"
    sections = {
        "Scores": html.row(map(html.table, scores.tables)) + html.bullets(scores.notes),
        "What to try next": html.bullets([*scores.advice, *advice]),
        "Training": html.row(map(svg, _history_plots(history, evaluation, best_metric))),
        "Errors": html.row(map(svg, scores.plots)) + html.row(map(html.table, scores.details)),
        f"The worst validation examples{legend}": html.row(worst),
        "Data notes": html.bullets(_data_notes(config, evaluation, history) or ["None."]),
        "Settings": _changed_settings(config),
    }
    scored = plural(evaluation.examples, "example")
    subtitle = f"{config.experiment or 'A run'} at step {step:,}, on {scored}."
    title = os.path.basename(os.path.abspath(model_dir))
    files.write_atomically(os.path.join(model_dir, REPORT), html.page(title, subtitle, sections))


def _history_plots(history: Sequence[Line], evaluation: Evaluation, best_metric: str) -> list[Plot]:
    losses = {split: curve(history, split, "loss") for split in ("train", "validation")}
    others = (
        name
        for name in evaluation.scores.metrics
        if name not in (best_metric, *evaluation.loss_names)
        and not re.search("/|_low$|_high$", name)
        and set(curve(history, "validation", name)[1]) != {1}  # As the best 5 of 2 classes are.
    )
    names = [best_metric] * (best_metric != "loss") + list(others)
    lines = {name: curve(history, "validation", name) for name in names[:METRICS_PLOTTED]}
    # A share and an error in pixels cannot have one axis.
    shares = {name: line for name, line in lines.items() if max(line[1], default=0) <= 1}
    groups = [shares] + [{name: lines[name]} for name in lines if name not in shares]
    plots = [Plot("Validation", "step", "", group) for group in groups if group]
    return [Plot("Loss", "step", "", losses), *plots]


def _data_notes(
    config: ExperimentConfig, evaluation: Evaluation, history: Sequence[Line]
) -> list[str]:
    training: dict[str, int] = next(
        (line["notes"] for line in reversed(history) if "notes" in line), {}
    )
    notes = [f"Training, over all epochs so far: {n:,} {name}." for name, n in training.items()]
    notes += [f"Validation: {n:,} {name}." for name, n in evaluation.data_notes.items() if n]
    return notes + [f"Conversion: {note}" for note in _conversion_notes(config)]


def _conversion_notes(config: ExperimentConfig) -> list[str]:
    """Of each converted folder that the training records lie in."""
    try:
        paths = match_files(named) if (named := config.task.train_data.input_path) else []
    except (UserError, OSError):
        return []  # A run can be scored where its training data is absent.
    folders = filter(output.is_converted, dict.fromkeys(map(os.path.dirname, paths)))
    notes = (note for folder in folders for note in output.read_summary(folder).get("notes", ()))
    return list(dict.fromkeys(notes))


def _changed_settings(config: ExperimentConfig) -> str:
    if config.experiment not in registry.experiments.names():
        return ""
    recipe = registry.experiments.get(str(config.experiment))()
    rows = [
        [key, *(json.dumps(value, ensure_ascii=False)[:300] for value in pair)]
        for key, pair in differences(recipe.as_dict(), config.as_dict()).items()
        if key not in ("experiment", "task.classes")
    ]
    return html.table(
        Table("Those that differ from the recipe", ["key", "recipe", "this run"], rows)
    )
