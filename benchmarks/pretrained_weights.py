"""Compares the ImageNet backbones with timm's own models, on real photographs.

    python benchmarks/pretrained_weights.py --images=FOLDER --timm_python=ENV/bin/python

timm runs in a second process, so PyTorch can live in an environment of its own. Exits with 1 when
features differ by more than float rounding, or when any predicted ImageNet class differs.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import load_file

from coldframe.configs.models import Backbone, NormActivation, ResNet
from coldframe.console import Table, print_tables
from coldframe.models.pretrained import hub, timm as pretrained

# Not square, and with one odd side, so that a mistake in padding shows.
HEIGHT, WIDTH = 224, 301
TOLERANCE = 1e-4
LEVELS = ["2", "3", "4", "5"]
TIMM_SCRIPT = """
import sys, numpy as np, timm, torch
name, images, out = sys.argv[1:]
model = timm.create_model("hf-hub:" + name, pretrained=True).eval()
with torch.no_grad():
    last, levels = model.forward_intermediates(torch.tensor(np.load(images)).permute(0, 3, 1, 2))
    features = {str(n): x.permute(0, 2, 3, 1).numpy() for n, x in enumerate(levels, start=1)}
    np.savez(out, logits=model.forward_head(last).numpy(), **features)
"""


def read_images(folder: Path, count: int) -> np.ndarray:
    paths = sorted(folder.glob("*.jpg"))[:count]
    if not paths:
        sys.exit(f"{folder} holds no .jpg files.")
    pixels = np.stack([Image.open(path).convert("RGB").resize((WIDTH, HEIGHT)) for path in paths])
    return ((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype("float32")


def timm_outputs(python: str, name: str, images: np.ndarray) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = f"{folder}/images.npy", f"{folder}/outputs.npz"
        np.save(inputs, images)
        subprocess.run([python, "-c", TIMM_SCRIPT, name, inputs, outputs], check=True)
        return dict(np.load(outputs))


def our_outputs(model_id: int, images: np.ndarray) -> dict[str, np.ndarray]:
    config = Backbone(resnet=ResNet(model_id=model_id))
    pretrained.adopt_convention(config, "imagenet")
    backbone = config.build(NormActivation())
    pretrained.load_pretrained(backbone, config, "imagenet")
    outputs = {level: x.numpy() for level, x in backbone(images).items()}
    state = load_file(pretrained.locate("imagenet", model_id))
    return outputs | {"logits": outputs["5"].mean((1, 2)) @ state["fc.weight"].T + state["fc.bias"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=Path, required=True, help="a folder of .jpg photographs")
    parser.add_argument("--timm_python", default=sys.executable, help="a Python that has timm")
    parser.add_argument("--count", type=int, default=16, help="how many photographs to use")
    args = parser.parse_args()

    images = read_images(args.images, args.count)
    rows, passed = [], True
    for model_id, name in pretrained.IMAGENET.items():
        ours = our_outputs(model_id, images)
        theirs = timm_outputs(args.timm_python, f"{name}@{hub.PINS[name].revision}", images)
        errors = [np.abs(ours[k] - theirs[k]).max() / np.abs(theirs[k]).max() for k in ours]
        same = (ours["logits"].argmax(1) == theirs["logits"].argmax(1)).sum()
        rows.append([name, *(f"{error:.0e}" for error in errors), f"{same}/{len(images)}"])
        passed &= all(error < TOLERANCE for error in errors) and same == len(images)
    title = "Largest difference from timm, as a share of the largest value"
    print_tables([Table(title, ["Model", *LEVELS, "Logits", "Class"], rows)])
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
