"""List the devices, driver, libraries and extras, and say what to install."""

import argparse
import importlib.metadata
import os
import platform
import re
from typing import TYPE_CHECKING

from coldframe import machine
from coldframe.console import Table, log, print_tables
from coldframe.engine.startup import import_tensorflow_quietly
from coldframe.errors import UserError

if TYPE_CHECKING:
    from coldframe.engine.strategy import Cluster

EXTRAS = {
    "gpu": ("NVIDIA GPUs", "nvidia-cudnn-cu12"),
    "export": ("TFLite and ONNX", "ai-edge-litert onnxruntime tf2onnx"),
    "video": ("Video and tracks", "av scipy"),
    "tfds": ("TensorFlow Datasets", "tensorflow-datasets"),
    "mlflow": ("Logging to MLflow", "mlflow"),
    "wandb": ("Logging to Weights & Biases", "wandb"),
    "optuna": ("Sweeps that search", "optuna"),
    "garden": ("Model Garden's own experiments", "tf-models-official"),
}
"""What each is for, and the packages that show that it is installed."""
_SHOWN = r"coldframe|keras|numpy|libtpu|tensorflow(-cpu|-tpu)?|nvidia-(cud(nn|a-runtime)|nccl)-.*"
_BUILDS = "tensorflow", "tensorflow-cpu", "tensorflow-tpu"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--train",
        action="store_true",
        help="take a few steps of each task, compare them with the CPU's, and time them",
    )
    parser.add_argument(
        "--experiment",
        action="append",
        default=[],
        metavar="NAME",
        help="with --train, try this recipe (default: the small one of each task)",
    )
    parser.add_argument("--tpu", metavar="NAME", help="the TPU's name or address, or `local`")


def run(args: argparse.Namespace) -> int:
    """The exit status is 1 if something that is present does not work."""
    print_tables([_machine(), _libraries(), _extras()])
    faults = _clashing_builds()
    try:
        import_tensorflow_quietly()
    except ImportError as error:
        raise UserError(" ".join([f"TensorFlow does not import: {error}.", *faults])) from error
    from coldframe.configs.experiment import RuntimeConfig
    from coldframe.engine import gpus
    from coldframe.engine.strategy import build_cluster

    cluster = build_cluster(RuntimeConfig(tpu=args.tpu), is_quiet=True)
    print(f"Training would use {cluster}.")
    faults += filter(None, [gpus.why_none()])
    if args.train:
        faults += _try_training(args.experiment, cluster)
    for fault in faults:
        log.warning(fault)
    return int(bool(faults))


def _machine() -> Table:
    memory = machine.gigabytes(machine.host_memory())
    rows = [
        ["System", f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"],
        ["CPU", f"{os.cpu_count()} cores, {memory} of memory"],
    ]
    found = machine.nvidia()
    cards = found.cards if found else []
    rows.append(["NVIDIA driver", cards[0].driver if cards else "faulty" if found else "none"])
    for index, card in enumerate(cards):
        size = f", {machine.gigabytes(card.memory)}" if card.memory else ""
        rows.append([f"GPU {index}", card.name + size])
    return Table("Devices", ["Part", "Found"], rows)


def _libraries() -> Table:
    found = {
        d.name.lower().replace("_", "-"): d.version for d in importlib.metadata.distributions()
    }
    rows = sorted(row for row in found.items() if re.fullmatch(_SHOWN, row[0]))
    return Table("Libraries", ["Package", "Version"], rows)


def _extras() -> Table:
    rows = []
    for name, (purpose, packages) in EXTRAS.items():
        is_there = all(map(machine.version_of, packages.split()))
        rows.append([name, purpose, "installed" if is_there else f'pip install ".[{name}]"'])
    return Table("Extras, to install in coldframe's folder", ["Extra", "For", "State"], rows)


def _clashing_builds() -> list[str]:
    builds = [name for name in _BUILDS if machine.version_of(name)]
    clash = (
        f"{' and '.join(builds)} are installed into one folder, so each has overwritten the other. "
        "Start a new environment; for a TPU, as docs/devices.md says."
    )
    return [clash] * (len(builds) > 1)


def _try_training(names: list[str], cluster: "Cluster") -> list[str]:
    import tensorflow as tf

    from coldframe.engine.trial import on_demo_data, trial_recipes, try_out

    rows, faults = [], []
    for name in names or trial_recipes():
        config = on_demo_data(name)
        log.info(f"Trying {name}")
        try:
            trial = try_out(config, cluster)
        except (tf.errors.OpError, UserError) as error:
            faults.append(f"{name} fails on {cluster}: {error}")
            continue
        errors = f"{trial.loss_error:.1e}", f"{trial.gradient_error:.1e}"
        speed = trial.batch_size, f"{trial.pace.examples_per_second:.1f}"
        rows.append((name, *errors, "yes" if trial.agrees else "NO", *speed))
        if not trial.agrees:
            faults.append(f"{name} computes another loss or gradient than on the CPU.")
    compared = f"the first {cluster.device_type}"
    if cluster.device_type == "CPU":
        compared = "a GPU's forms of ops, run here,"
    columns = ["Recipe", "Loss off", "Gradient off", "Agrees", "Batch", "Images/s"]
    print_tables([Table(f"Training on {cluster}, and {compared} against the CPU", columns, rows)])
    return faults
