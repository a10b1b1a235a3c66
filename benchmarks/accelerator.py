"""Writes a whole training step as StableHLO, in a bundle that needs only JAX to run.

    python -m benchmarks.accelerator --experiment=retinanet_coco --batch=16 --out=step.zip
    python step.zip

So the step can be timed on an accelerator where TensorFlow cannot be installed. The bundle holds
one real batch, of the recipe's demo data unless --config_file names other data, and no weights:
they are drawn from a seed. It also holds the losses that TensorFlow's plain graph gives with them.
"""

import argparse
import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

import coldframe
from benchmarks import run_bundle
from coldframe.engine.startup import start_on_the_cpu

MOST_BYTES = 60 * 10**6


def write_bundle(config: coldframe.ExperimentConfig, out: Path, checked_steps: int) -> None:
    import tensorflow as tf

    from coldframe.dataloaders.reader import Stream
    from coldframe.engine.learner import Learner
    from coldframe.engine.plan import make_plan
    from coldframe.engine.train_step import TrainStep

    config, task, cluster, *_ = make_plan(config, f"{out}.no-run", "train")
    learner = Learner(config, task, cluster)
    batch = next(iter(task.build_batches(config.task.train_data, None, Stream(seed=0))))
    tensors, step = tf.nest.flatten((batch.inputs, batch.labels)), TrainStep(learner)

    def packed(flat: Any) -> Any:
        return tf.nest.pack_sequence_as((batch.inputs, batch.labels), list(flat))

    def loss(*flat: tf.Tensor) -> tf.Tensor:
        inputs, labels = packed(flat)
        return tf.add_n(list(step([batch._replace(inputs=inputs, labels=labels)]).values()))

    owned = [*learner.variables.values(), *(v.value for v in learner.model.variables)]
    variables = list({id(v): v for v in [*owned, learner.optimizer.loss_scale]}.values())

    @tf.function(jit_compile=True, autograph=False)
    def whole(*flat: tf.Tensor) -> list[tf.Tensor]:
        # The module takes the batch, and then the variables in the order of their first use.
        tf.nest.map_structure(tf.identity, variables)
        return [loss(*flat), *map(tf.identity, variables)]

    @tf.function(jit_compile=True, autograph=False)
    def prepare(*flat: tf.Tensor) -> list[tf.Tensor]:
        return tf.nest.flatten(task.prepare(*packed(flat), training=True))

    captured = whole.get_concrete_function(*tensors).captured_inputs
    assert list(map(id, captured)) == [id(v.handle) for v in variables], "the step has other state"
    modules = {
        name: function.experimental_get_compiler_ir(*tensors)(stage="stablehlo")
        for name, function in {"step.mlir": whole, "prepare.mlir": prepare}.items()
    }

    state = [_described(variable.numpy()) for variable in variables]
    for variable, value in zip(variables, run_bundle.draw(state), strict=True):
        variable.assign(value)
    plain = tf.function(loss, autograph=False)
    manifest = {
        "experiment": config.experiment,
        "batch": config.task.train_data.batch_size,
        "dtype": learner.dtype,
        "state": state,
        "losses": [float(plain(*tensors)) for _ in range(checked_steps)],
    }
    arrays = io.BytesIO()
    named = {"images": batch.inputs} | {key: batch.labels.get(key) for key in ("boxes", "classes")}
    places = {id(tensor): index for index, tensor in enumerate(tensors)}
    manifest["places"] = {name: places.get(id(tensor)) for name, tensor in named.items()}
    manifest["classes"] = task.classes.size if task.uses_classes else 0
    np.savez(arrays, *(tensor.numpy() for tensor in tensors))
    contents = modules | {"batch.npz": arrays.getvalue(), "manifest.json": json.dumps(manifest)}
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.write(run_bundle.__file__, "__main__.py")
        for name, content in contents.items():
            bundle.writestr(name, content)
    if (size := out.stat().st_size) > MOST_BYTES:
        out.unlink()
        raise SystemExit(f"The bundle would be {size / 1e6:.0f} MB. Lower --batch.")
    print(f"Wrote {out}: {size / 1e6:.1f} MB. TensorFlow's losses: {manifest['losses']}")


def _described(value: np.ndarray) -> dict[str, Any]:
    """Enough to draw a value like this one, which its layer's own initialiser gave."""
    spread = {"mean": float(value.mean(dtype=float)), "std": float(value.std(dtype=float))}
    return {"shape": value.shape, "dtype": value.dtype.name, **spread}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiment", default="retinanet_coco")
    parser.add_argument("--config_file", action="append", default=[])
    parser.add_argument("--params_override", action="append", default=[])
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--checked_steps", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("step.zip"))
    args = parser.parse_args()
    start_on_the_cpu()
    recipe = coldframe.get_experiment(args.experiment).task
    train = {"global_batch_size": args.batch, "parser.targets": "device"}
    settings = {"init_checkpoint": None, "annotation_file": None, "train_data": train}
    if not args.config_file:
        train["input_path"] = settings["validation_data.input_path"] = recipe.demo_data
    # A warm-up would hide the fall of the loss, and a cosine's first rate is too high without one.
    rate = {"type": "constant", "constant.learning_rate": 1e-3}
    layer = {"task": settings, "runtime.mixed_precision_dtype": args.dtype}
    layer["trainer.optimizer_config"] = {"learning_rate": rate, "warmup": None}
    overrides = [layer, *args.params_override]
    config = coldframe.get_experiment(args.experiment, args.config_file, overrides)
    write_bundle(config, args.out, args.checked_steps)


if __name__ == "__main__":
    main()
