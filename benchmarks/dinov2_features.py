"""Compares DINOv2's features with transformers', on real photographs.

    python benchmarks/dinov2_features.py --images=FOLDER --torch_python=ENV/bin/python

In float32 both sides round, so the last column shows how far transformers is from itself in
float64. Exits with 1 if the two differ by more than 1e-4 in float64, or in float32 by more than
that share of the largest feature.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from coldframe.configs.models import DINOV2_WEIGHTS, DINOv2
from coldframe.console import Table, print_tables
from coldframe.engine.startup import start_on_the_cpu

SIZES, TYPES, TOLERANCE = [(224, 224), (308, 448)], ("float32", "float64"), 1e-4
THEIRS = """
import sys, numpy as np, torch, transformers
name, revision, images, out = sys.argv[1:]
model = transformers.Dinov2Model.from_pretrained(name, revision=revision).eval()
pixels, found = torch.tensor(np.load(images)).permute(0, 3, 1, 2), {}
for name in ("float32", "float64"):
    with torch.no_grad():
        dtype = getattr(torch, name)
        found[name] = model.to(dtype)(pixels.to(dtype)).last_hidden_state[:, 1:].numpy()
np.savez(out, **found)
"""


def theirs(python: str, images: np.ndarray) -> dict[str, np.ndarray]:
    from coldframe.models.pretrained.hub import PINS

    with tempfile.TemporaryDirectory() as folder:
        paths = f"{folder}/images.npy", f"{folder}/features.npz"
        np.save(paths[0], images)
        model = DINOV2_WEIGHTS, PINS[DINOV2_WEIGHTS].revision
        subprocess.run([python, "-c", THEIRS, *model, *paths], check=True)
        return dict(np.load(paths[1]))


def ours(images: np.ndarray, dtype: str) -> np.ndarray:
    import keras

    from coldframe.models.backbones.dinov2 import transformer
    from coldframe.models.pretrained.dinov2 import read_dinov2
    from coldframe.models.weights import named_weights

    keras.config.set_floatx(dtype)
    keras.config.set_dtype_policy(dtype)
    given = keras.Input((None, None, 3))
    model = keras.Model(given, transformer(given, DINOv2(blocks=[12]))[0])
    weights = named_weights(model)
    for name, array in read_dinov2(model, DINOV2_WEIGHTS).items():
        weights[name].assign(array)
    return model(images.astype(dtype)).numpy().reshape(len(images), -1, 384)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=Path, required=True, help="a folder of .jpg photographs")
    parser.add_argument("--torch_python", default=sys.executable, help="one with transformers")
    args = parser.parse_args()
    start_on_the_cpu()

    paths, rows, passed = sorted(args.images.glob("*.jpg"))[:4], [], True
    for height, width in SIZES:
        pixels = np.stack([Image.open(p).convert("RGB").resize((width, height)) for p in paths])
        images = np.float32((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
        expected = theirs(args.torch_python, images)
        single, double = (np.abs(ours(images, t) - expected[t]).max() for t in TYPES)
        share = single / np.abs(expected["float32"]).max()
        own = np.abs(expected["float32"] - expected["float64"]).max()
        rows.append([f"{height}x{width}", *(f"{e:.1e}" for e in (double, single, share, own))])
        passed &= max(double, share) < TOLERANCE
    columns = ["Size", "float64", "float32", "As a share", "Their float32 and float64"]
    print_tables([Table("Largest difference from transformers", columns, rows)])
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
