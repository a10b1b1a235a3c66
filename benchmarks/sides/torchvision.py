"""torchvision's side: its RetinaNet, in the plain loop that its users write.

FOLDER                          serves `beside_peers`
FOLDER MINUTES SIZE WEIGHTS     trains from a ResNet-18's weights, and writes FOLDER/found.json
"""

import json
import math
import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torchvision.io import decode_image
from torchvision.models import detection
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import box_convert
from torchvision.ops.feature_pyramid_network import LastLevelP6P7

from benchmarks.sides import (
    offline,  # noqa: F401  # isort: split
    settings,
)
from benchmarks.sides.serving import Work, serve

FOLDER = Path(sys.argv[1])
RATE, WARMUP_STEPS = 5e-4, 30


def example(path: Path) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
    """Of an image in YOLO's layout, mirrored half the time."""
    image = decode_image(str(path), "RGB")
    text = (path.parents[1] / "labels" / f"{path.stem}.txt").read_text()
    rows = torch.tensor([float(word) for word in text.split()]).reshape(-1, 5)
    rows = rows[(rows[:, 3:] > 0).all(1)]
    if random.random() < 0.5:
        image, rows[:, 1] = image.flip(2), 1 - rows[:, 1]
    boxes = box_convert(rows[:, 1:], "cxcywh", "xyxy") * torch.tensor(image.shape[:0:-1] * 2)
    return image / 255, {"boxes": boxes, "labels": rows[:, 0].long()}


def steps(model: Any, optimizer: Any, folder: Path) -> Iterator[None]:
    paths, size = sorted((folder / "train/images").iterdir()), settings.STEP_BATCH
    model.train()
    while True:
        random.shuffle(paths)
        for at in range(0, len(paths) - size + 1, size):
            images, targets = zip(*map(example, paths[at : at + size]), strict=True)
            optimizer.zero_grad()
            sum(model(list(images), list(targets)).values()).backward()
            optimizer.step()
            yield


def training(memory_format: Any) -> Work:
    """As coldframe's recipe: 91 classes, every layer learning, and SGD with momentum."""
    model = detection.retinanet_resnet50_fpn(
        weights_backbone=None, num_classes=91, fixed_size=(256, 256)
    ).to(memory_format=memory_format)
    optimizer = torch.optim.SGD(model.parameters(), 1e-5, momentum=0.9, weight_decay=1e-4)
    taken = steps(model, optimizer, FOLDER / "coco")
    return lambda: len([next(taken) for _ in range(2)]) * settings.STEP_BATCH


def learn(minutes: float, side: int, weights: str) -> None:
    started = time.monotonic()
    backbone = resnet_fpn_backbone(
        backbone_name="resnet18",
        weights=None,
        returned_layers=[2, 3, 4],
        extra_blocks=LastLevelP6P7(256, 256),
    )
    assert not backbone.body.load_state_dict(safetensors.torch.load_file(weights), False)[0]
    texts = [path.read_text() for path in (FOLDER / "train/labels").iterdir()]
    classes = 1 + max(int(word) for text in texts for word in text.split()[::5])
    model = detection.RetinaNet(backbone, classes, side, side, score_thresh=0.01)
    model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), RATE / WARMUP_STEPS, weight_decay=0.05)
    for step, _ in enumerate(steps(model, optimizer, FOLDER), 1):
        if (share := (time.monotonic() - started) / (60 * minutes)) >= 1:
            break
        cosine = (1 + math.cos(math.pi * share)) / 2
        optimizer.param_groups[0]["lr"] = RATE * min((step + 1) / WARMUP_STEPS, cosine)
    found = {}
    with torch.inference_mode():
        for path in (FOLDER / "valid/images").iterdir():
            [own] = model.eval()([decode_image(str(path), "RGB") / 255])
            found[path.name] = torch.column_stack(
                [own["boxes"], own["scores"], own["labels"]]
            ).tolist()
    (FOLDER / "found.json").write_text(json.dumps(found))
    print(f"{step} steps in {(time.monotonic() - started) / 60:.1f} minutes.")


if __name__ == "__main__":
    random.seed(0)
    torch.manual_seed(0)
    if sys.argv[2:]:
        learn(float(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
    else:
        serve(
            {
                "resnet": lambda: training(torch.contiguous_format),
                "channels_last": lambda: training(torch.channels_last),
            }
        )
