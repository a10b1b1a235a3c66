"""Read an experiment's data as training would, and report its content and faults."""

import argparse
import os
from typing import TYPE_CHECKING

from coldframe.cli.experiment_flags import add_experiment_flags, load_experiment
from coldframe.console import print_tables, printable
from coldframe.engine.startup import start_on_the_cpu
from coldframe.errors import ConfigError, DataError, plural

if TYPE_CHECKING:
    from coldframe.engine.inspection import Inspection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_experiment_flags(parser)
    parser.add_argument("--out", metavar="DIR", help="where to write pictures and plots")


def run(args: argparse.Namespace) -> int:
    config = load_experiment(args)
    start_on_the_cpu()
    from coldframe.engine.inspection import check_pictures, inspect_data, write_pictures
    from coldframe.evaluation.statistics import scarce_classes
    from coldframe.tasks.base import get_task

    task = get_task(config.task)
    resolved = task.resolve()
    splits = {"train": resolved.train_data, "validation": resolved.validation_data}
    if not any(data.is_set for data in splits.values()):
        raise ConfigError("task.train_data.input_path is not set. Name records or a dataset.")
    splits = {name: data for name, data in splits.items() if data.is_set}
    out = os.path.expanduser(args.out or "")
    for name in splits if out else ():
        check_pictures(out, name)
    blocking, described = 0, {}
    for name, data in splits.items():
        inspection = inspect_data(task, data, name)
        _print(name, inspection)
        described[name] = inspection.description
        if not (data.skip_faulty_records and inspection.examples):
            blocking += len(inspection.faults)
        if out and inspection.examples:
            for path in write_pictures(task, data, inspection, out, name, config.runtime.seed):
                print(f"Wrote {path}")
        print()
    if "train" in described:
        for sentence in scarce_classes(described["train"], described.get("validation")):
            print(printable(sentence))
    if blocking:
        raise DataError(
            f"{blocking:,} of the faults above would stop training. Mend them, or set "
            "skip_faulty_records: true under task.train_data and task.validation_data."
        )
    return 0


def _print(name: str, inspection: "Inspection") -> None:
    counts = plural(inspection.examples, "example"), plural(len(inspection.faults), "fault")
    print(f"== {name}: {', '.join(counts)} ==\n")
    print_tables(inspection.description.tables)
    lines = list(inspection.description.notes)
    for note, count in inspection.counts.items():
        places = inspection.places[note]
        lines += [f"{count:,} {note}. The first are in:", *(f"  {place}" for place in places)]
    for line in lines + [f"fault: {fault}" for fault in inspection.faults]:
        print(printable(line))
