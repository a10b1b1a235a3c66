"""Runs the training step of a bundle from `benchmarks.accelerator`, on JAX's first device.

    python step.zip [--steps=30]

This file is the bundle's `__main__.py`, and needs only JAX. Where torchvision is installed, its
RetinaNet takes steps on the same batch. The exit status is 1 if the losses are not TensorFlow's.
"""

import argparse
import importlib.util
import io
import json
import os
import resource
import statistics
import sys
import time
import zipfile
from collections.abc import Callable
from typing import Any

import numpy as np

TOLERANCE = {"float32": 1e-3, "bfloat16": 3e-2}
"""Of the loss. Off a CPU even float32 is multiplied in fewer bits, so the wider limit holds."""


def draw(state: list[dict[str, Any]]) -> list[np.ndarray]:
    """RandomState, since NumPy promises that its stream never changes."""
    random = np.random.RandomState(0)
    return [np.asarray(random.normal(s["mean"], s["std"], s["shape"]), s["dtype"]) for s in state]


def median_seconds(work: Callable[[], object], times: int) -> float:
    seconds = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def run_ours(bundle: zipfile.ZipFile, manifest: Any, arrays: list[np.ndarray], steps: int) -> bool:
    import jax
    import jax.extend

    jax.config.update("jax_enable_x64", True)  # Or the step's int64 counters would be cut.
    device = jax.devices()[0]
    backend = jax.extend.backend.get_backend()
    step, prepare = (
        backend.compile_and_load(bundle.read(name).decode(), [device])
        for name in ("step.mlir", "prepare.mlir")
    )
    batch, state = jax.device_put((arrays, draw(manifest["state"])), device)
    losses: list[float] = []

    def train() -> None:
        loss, *updated = jax.block_until_ready(step.execute([*batch, *state]))
        state[:] = updated[: len(state)]
        losses.append(float(loss))

    median_seconds(train, max(len(manifest["losses"]), 1))
    seconds = median_seconds(train, steps)
    preparing = median_seconds(lambda: jax.block_until_ready(prepare.execute(batch)), 5)
    peak = (device.memory_stats() or {}).get("peak_bytes_in_use")
    memory = peak or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    limit = TOLERANCE[manifest["dtype"] if device.platform == "cpu" else "bfloat16"]
    expected = manifest["losses"]
    agrees = bool(np.allclose(losses[: len(expected)], expected, rtol=limit, atol=0))
    print(f"{manifest['experiment']}, batch {manifest['batch']}, {manifest['dtype']}")
    print(f"device: {device.device_kind}")
    print(f"images/s: {manifest['batch'] / seconds:.2f}, the median of {steps} steps")
    print(f"prepare, run alone: {preparing / seconds:.1%} of a step")
    print(f"peak memory: {memory / 2**30:.2f} GB{'' if peak else ', of the whole process'}")
    print(f"loss: {losses[0]:.4f} to {losses[-1]:.4f} in {len(losses)} steps")
    print(f"first losses: {losses[: len(expected)]}, TensorFlow's: {expected}")
    print(f"they {'agree' if agrees else 'DIFFER'}, at a limit of {limit:g}")
    return agrees


def run_torchvision(manifest: Any, arrays: list[np.ndarray], steps: int) -> None:
    """RetinaNet with ResNet-50 as torchvision's own training script runs it: eagerly, with SGD."""
    import torch
    from torchvision.models.detection import retinanet_resnet50_fpn

    pixels, boxes, classes = (arrays[manifest["places"][k]] for k in ("images", "boxes", "classes"))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    sides = {"min_size": min(pixels.shape[1:3]), "max_size": max(pixels.shape[1:3])}
    model = retinanet_resnet50_fpn(weights_backbone=None, num_classes=manifest["classes"], **sides)
    model = model.to(device).train()
    optimiser = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, weight_decay=1e-4)
    images = torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2)
    targets = [
        {
            "boxes": torch.from_numpy(own[ids >= 0][:, [1, 0, 3, 2]]).to(device),
            "labels": torch.from_numpy(ids[ids >= 0]).long().to(device),
        }
        for own, ids in zip(boxes, classes, strict=True)
    ]

    def train() -> None:
        with torch.autocast(device, torch.bfloat16, enabled=manifest["dtype"] == "bfloat16"):
            loss = sum(model(list(images / 255), targets).values())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()  # Waits for the device.

    median_seconds(train, 2)
    speed = len(pixels) / median_seconds(train, steps)
    print(f"torchvision's RetinaNet with ResNet-50, on {device}: {speed:.2f} images/s")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30)
    steps = parser.parse_args().steps
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Leaves room for PyTorch.
    with zipfile.ZipFile(sys.argv[0]) as bundle:
        manifest = json.loads(bundle.read("manifest.json"))
        arrays = list(np.load(io.BytesIO(bundle.read("batch.npz"))).values())
        agrees = run_ours(bundle, manifest, arrays, steps)
    if importlib.util.find_spec("torchvision") and None not in manifest["places"].values():
        run_torchvision(manifest, arrays, steps)
    return int(not agrees)


if __name__ == "__main__":
    sys.exit(main())
