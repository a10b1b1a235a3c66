"""Compares the published DETR with transformers': outputs, loss and CPU time.

    python benchmarks/detr_parity.py --images=FOLDER --torch_python=ENV/bin/python

That environment needs torch, torchvision, transformers, timm and scipy. Exits with 1 if outputs
differ by more than 1e-3, the loss by more than 1e-4 of itself, or `predict` takes more CPU time.
"""

import argparse
import dataclasses
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from coldframe.configs.models import DETR_WEIGHTS
from coldframe.console import Table, print_tables
from coldframe.engine.startup import start_on_the_cpu

COUNT, COMPARED = 10, 3
THEIRS = """
import sys, time, numpy as np, torch, transformers
from PIL import Image
name, revision, given, out, *paths = sys.argv[1:]
given, found = dict(np.load(given)), {}
model = transformers.DetrForObjectDetection.from_pretrained(name, revision=revision).eval()
processor = transformers.AutoImageProcessor.from_pretrained(name, revision=revision)
torch.set_grad_enabled(False)

def predict(path):
    image = Image.open(path).convert("RGB")
    outputs = model(**processor(images=image, return_tensors="pt"))
    return processor.post_process_object_detection(outputs, 0.0, [image.size[::-1]])

predict(paths[0])
started = time.process_time()
for path in paths:
    predict(path)
found["seconds"] = (time.process_time() - started) / len(paths)

def run(pixels, **more):
    return model(torch.tensor(pixels).permute(0, 3, 1, 2), **more)

alone = [run(canvas[None, :h, :w]) for canvas, (h, w) in zip(given["canvases"], given["extents"])]
found["logits"] = torch.cat([one.logits for one in alone])
found["boxes"] = torch.cat([one.pred_boxes for one in alone])
mask = torch.zeros(given["canvases"].shape[:3], dtype=torch.long)
for own, (h, w) in zip(mask, given["extents"]):
    own[:h, :w] = 1
labels = [
    {"class_labels": torch.tensor(ids[ids >= 0]), "boxes": torch.tensor(boxes[ids >= 0])}
    for ids, boxes in zip(given["classes"], given["boxes"])
]
# With auxiliary_loss on, its decoder also normalises between layers, which the weights never saw.
decoder, states = model.model.decoder, []
for layer in decoder.layers:
    layer.register_forward_hook(lambda _, __, state: states.append(decoder.layernorm(state)))
batch = run(given["canvases"], pixel_mask=mask)
states, model.config.auxiliary_loss = torch.stack(states), True
layers = model.class_labels_classifier(states), model.bbox_predictor(states).sigmoid()
loss, *_ = model.loss_function(batch.logits, labels, "cpu", batch.pred_boxes, model.config, *layers)
np.savez(out, **found, padded_logits=batch.logits, padded_boxes=batch.pred_boxes, loss=loss)
"""
XY = [1, 0, 3, 2]


def theirs(python: str, given: dict[str, np.ndarray], paths: list[Path]) -> dict[str, np.ndarray]:
    from coldframe.models.pretrained.hub import PINS

    with tempfile.TemporaryDirectory() as folder:
        files = f"{folder}/given.npz", f"{folder}/found.npz"
        np.savez(files[0], **given)
        model = DETR_WEIGHTS, PINS[DETR_WEIGHTS].revision
        subprocess.run([python, "-c", THEIRS, *model, *files, *paths], check=True)
        return dict(np.load(files[1]))


def ours(paths: list[Path]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """One batch, with objects drawn by lot, and what is found in it."""
    import tensorflow as tf

    import coldframe
    from coldframe.tasks.detr.losses import to_corners
    from coldframe.tasks.detr.model import Detr

    predictor, random = coldframe.load("detr_coco"), np.random.default_rng(0)
    predictor.predict(paths[:8])
    started = time.process_time()
    predictor.predict(paths)
    found = {"seconds": (time.process_time() - started) / len(paths)}

    task, serving = predictor.task, predictor.serving
    rows = [serving.parse(predictor.tensors(next(serving.read(p)))) for p in paths[:COMPARED]]
    batch = tf.nest.map_structure(lambda *values: tf.stack(values), *rows)
    (canvases, extents), labels = task.prepare(*batch, training=False)
    boxes = np.float32(random.uniform([0.3, 0.3, 0.05, 0.05], [0.7, 0.7, 0.5, 0.5], (3, 12, 4)))
    classes = np.where(np.arange(12) < [[12], [0], [5]], random.integers(1, 12, (3, 12)), -1)
    labels["boxes"] = to_corners(boxes) * tf.tile(extents, [1, 2])[:, None]
    labels["classes"], labels["weights"] = tf.constant(classes), tf.cast(classes >= 0, tf.float32)
    # Without a short side the padding stays, as it does in training and in their batches.
    padded = Detr(dataclasses.replace(task.config.model, short_side=None), task.classes.size)
    padded.set_weights(predictor.model.get_weights())
    for prefix, model in {"": predictor.model, "padded_": padded}.items():
        outputs = model((canvases, extents), training=False)
        found[f"{prefix}logits"] = outputs["logits"].numpy()[:, -1]
        found[f"{prefix}boxes"] = outputs["boxes"].numpy()[:, -1][..., XY]
    terms = task.compute_losses(labels, outputs).values()
    found["loss"] = sum(np.sum(term.total) / np.sum(term.count) for term in terms)
    given = {"canvases": canvases.numpy(), "extents": np.int32(extents), "classes": classes}
    return given | {"boxes": boxes[..., XY]}, found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=Path, required=True, help="a folder of .jpg photographs")
    parser.add_argument("--torch_python", default=sys.executable)
    args = parser.parse_args()
    start_on_the_cpu()

    paths = sorted(args.images.glob("*.jpg"))[:COUNT]
    given, found = ours(paths)
    expected = theirs(args.torch_python, given, paths)
    loss, seconds = ((float(found.pop(k)), float(expected[k])) for k in ("loss", "seconds"))
    errors = {name: np.abs(values - expected[name]).max() for name, values in found.items()}
    rows = [[f"Largest difference of {name}", f"{error:.1e}"] for name, error in errors.items()]
    rows.append(["Loss, ours and theirs", "{:.5f}, {:.5f}".format(*loss)])
    rows.append(["CPU seconds an image, ours and theirs", "{:.2f}, {:.2f}".format(*seconds)])
    print_tables([Table("Beside transformers", ["Figure", "Value"], rows)])
    is_same = max(errors.values()) < 1e-3 and abs(loss[0] / loss[1] - 1) < 1e-4
    return 0 if is_same and seconds[0] <= seconds[1] else 1


if __name__ == "__main__":
    sys.exit(main())
