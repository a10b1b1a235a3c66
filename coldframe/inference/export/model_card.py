"""The README.md of a packed run, which Hugging Face shows as its model card."""

import os
import re
from collections.abc import Iterable
from typing import Any

from coldframe.configs.experiment import ExperimentConfig
from coldframe.console import cell_text, printable
from coldframe.dataloaders.source import match_files
from coldframe.datasets import output
from coldframe.engine.runs.metrics_file import MetricsFile
from coldframe.errors import DataError
from coldframe.inference.predictor import Predictor

HEAD = "---\nlibrary_name: coldframe\n---\n"
_NO_FIGURES = "step", "split", "examples"


def model_card(predictor: Predictor, run: str) -> str:
    config, names = predictor.config, predictor.class_names
    lines = MetricsFile(run).read("validation") if predictor.step else []
    scores = {line["step"]: line for line in lines}.get(predictor.step, {})
    parts = [
        f"{HEAD}\n# {_text(config.experiment)}",
        "A coldframe model" + f", from step {predictor.step:,} of its run" * bool(lines) + ".",
        "```sh\ncoldframe predict --model=THIS_FOLDER_OR_REPOSITORY --out=predictions INPUT\n```",
        "To fine-tune it, give the same as `task.init_checkpoint`.",
    ]
    if names:
        parts += ["## Classes", _table(["Id", "Name"], names.items())]
    parts += ["## Scores"]
    if scores:
        figures = [(name, value) for name, value in scores.items() if name not in _NO_FIGURES]
        said = f"On {scores['examples']:,} validation examples, which also chose the checkpoint."
        parts += [said, _table(["Figure", "Score"], figures)]
    else:
        parts += ["These weights have not been scored."]
    return "\n\n".join([*parts, "## Data", *_data(config)]) + "\n"


def _data(config: ExperimentConfig) -> list[str]:
    """What its conversion found, if the data is still there."""
    data = config.task.train_data
    try:
        folder = os.path.dirname(match_files(data.input_path)[0])
    except (DataError, IndexError):
        folder = ""
    if not (folder and output.converted_folder(folder)):
        count = data.num_examples
        return [f"Trained on {count:,} examples." if count else "Nothing is known of the data."]
    summary = output.read_summary(folder)
    kinds = list(dict.fromkeys(kind for counts in summary["splits"].values() for kind in counts))
    rows = [[split, *map(counts.get, kinds)] for split, counts in summary["splits"].items()]
    notes = "\n".join(f"- {_text(note)}" for note in summary.get("notes", []))
    return [_table(["Split", *map(str.capitalize, kinds)], rows), *[notes] * bool(notes)]


def _table(columns: list[str], rows: Iterable[Iterable[Any]]) -> str:
    cells = [map(_text, columns), ["---"] * len(columns), *(map(_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _text(value: Any) -> str:
    """A user's text can become neither markup nor a link."""
    if not isinstance(value, str):
        return cell_text(value)
    return re.sub(r"[\\`*_\[\]<>|&~$#!:@]|(?<=www)\.", r"\\\g<0>", printable(value))
