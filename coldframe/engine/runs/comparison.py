"""Several runs side by side: the settings that differ, and each one's best scores."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from coldframe import files
from coldframe.configs.compare import flatten
from coldframe.console import Plot, Table, log
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.directory import RunDirectory
from coldframe.engine.runs.draws import difference, read_draws
from coldframe.engine.runs.metrics_file import Line, MetricsFile, curve
from coldframe.errors import UserError
from coldframe.evaluation.base import HEADLINES
from coldframe.evaluation.intervals import Draws
from coldframe.records.cells import csv_text


class Run(NamedTuple):
    name: str
    settings: dict[str, Any]
    history: list[Line]
    best: Line
    """The validation line of the best checkpoint, or the last one; empty if there is none."""
    metric: str | None
    draws: Draws | None = None
    """Those of `best`."""


def read_run(path: str, name: str | None = None) -> Run:
    """Reads the files as they are, so a run's plugins need not be installed."""
    directory = RunDirectory(path)
    if not files.exists(directory.params_path):
        raise UserError(f"{path}: has no params.yaml, so it is not a run directory.")
    settings = flatten(directory.settings())
    for launch in directory.info().get("launches", ()):
        if launch.get("changed"):
            log.warning(
                f"{name or path} had other values of {', '.join(launch['changed'])} up to step "
                f"{launch['step']}, so its scores are not those of the settings shown alone."
            )
    history = MetricsFile(path).read()
    scored = [line for line in history if line["split"] == "validation"]
    checkpoint = Checkpoints(path).best()
    state = checkpoint.state if checkpoint else {}
    # The same step may have been scored again, with other validation data.
    at_step = [line for line in scored if line["step"] == state.get("step")]
    best = min(
        reversed(at_step),
        key=lambda line: abs((line.get(state["metric"]) or 0) - state["value"]),
        default=None,
    )
    best = best or (scored or [{}])[-1]
    return Run(name or path, settings, history, best, state.get("metric"), read_draws(path, best))


def comparison(runs: Sequence[Run]) -> Table:
    """One row for each run."""
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    differing = [k for k in keys if len({json.dumps(r.settings.get(k)) for r in runs}) > 1]
    wanted = dict.fromkeys([*(run.metric for run in runs if run.metric), *HEADLINES])
    metrics = ["step", *(name for name in wanted if any(name in run.best for run in runs))]
    rows = [
        [run.name, *map(run.best.get, metrics), *(_text(run.settings.get(k)) for k in differing)]
        for run in runs
    ]
    return Table(
        "Best validation scores, and settings that differ", ["run", *metrics, *differing], rows
    )


def verdicts(runs: Sequence[Run]) -> list[str]:
    """Whether each run really differs from the first."""
    said = [_verdict(runs[0], run) for run in runs[1:] if run.best and runs[0].best]
    if any("95% interval" in sentence for sentence in said):
        said.append("The test allows for the choice of images. Another seed moves a score as well.")
    return said


def _verdict(first: Run, run: Run) -> str:
    start = f"{run.name} against {first.name}:"
    if not (first.draws and run.draws):
        lacking = run.name if first.draws else first.name
        return f"{start} no paired test, as {lacking} kept no resampled scores of that step."
    if first.draws.images != run.draws.images:
        return f"{start} no paired test, as they were scored on different images."
    shared = first.draws.values.keys() & run.draws.values.keys()
    name = next(
        (n for n in (first.metric, run.metric, *HEADLINES, *sorted(shared)) if n in shared), None
    )
    gap = name and difference(
        run.best[name] - first.best[name], first.draws.values[name], run.draws.values[name]
    )
    if not gap:
        return f"{start} no paired test, as they have no figure in common."
    outcome = "They really differ" if gap.is_real else "That is within noise"
    return (
        f"{start} {name} {gap.value:+.3f} (95% interval {gap.low:+.3f} to {gap.high:+.3f}, "
        f"p = {gap.p:.3f}, paired by image). {outcome}."
    )


def transposed(table: Table) -> Table:
    """Long keys read better down the side."""
    columns, *rows = zip(table.columns, *table.rows, strict=True)
    return Table(table.title, [str(name) for name in columns], rows)


def as_csv(table: Table) -> str:
    return csv_text([table.columns, *table.rows])


def overlaid(runs: Sequence[Run]) -> list[Plot]:
    metrics = dict.fromkeys(run.metric for run in runs if run.metric)
    series = [("train", "loss"), *(("validation", metric) for metric in metrics)]
    return [
        Plot(f"{split} {name}", "step", "", {r.name: curve(r.history, split, name) for r in runs})
        for split, name in series
    ]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
