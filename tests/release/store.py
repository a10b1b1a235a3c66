"""Run by a released version: stores in a folder what its users would have, and what it scored.

It uses only what version 1 had. FOLDER/source holds that version's checkout.
"""

import contextlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image, ImageDraw

STEPS, RESUMED_FROM = 40, 38
SHORT = {
    "train_steps": STEPS,
    "checkpoint_interval": RESUMED_FROM,
    "validation_interval": RESUMED_FROM,
    "input_pictures": False,
    "optimizer_config.warmup": {"type": "linear", "linear.warmup_steps": 5},
}
SMALL = "task.model.input_size=[64,64,3]"
PLUGIN = "examples/classification_plugin/classification"
RUNS = {
    "retinanet": ("retinanet_coco", "demo", "boxes", f"{SMALL},trainer.optimizer_config.ema={{}}"),
    "yolo": ("yolo_small", "demo_yolo", "boxes", SMALL),
    "fitted": ("yolo_small", None, "boxes", f"{SMALL},task.init_checkpoint=null"),
    "keypoints": ("keypoints_hourglass_coco", "demo_keypoints", "figures", ""),
    "pose": ("pose_embedding_small", "demo_pose", "poses", ""),
    "plain": ("retinanet_small", "demo_context", "clips", ""),
    "context": ("context_small", "demo_context", "banked", "task.init_checkpoint={root}/plain"),
    "plugin": ("classification_small", None, "boxes", ""),
}
"""The recipe, shipped config, dataset and overrides of each."""
BANK = ["--min_score=0.01", "--per_frame=1", "--max_rows=20"]
EXPORTS = {"saved_model": "exported", "onnx": "exported.onnx"}


def train_flags(root, name):
    recipe, config, data, overrides = RUNS[name]
    flags = ["train", f"--experiment={recipe}", f"--plugin={root}/source/{PLUGIN}"]
    flags += [f"--config_file={root}/source/configs/{config}.yaml"] * bool(config)
    flags += [f"--config_file={root}/{data}/data.yaml"]
    for settings in (json.dumps({"trainer": SHORT}), overrides.replace("{root}", str(root))):
        flags += [f"--params_override={settings}"] * bool(settings)
    return flags


def draw_boxes(folder):
    """Two kinds of block in three splits, labelled in Pascal VOC."""
    for number, split in enumerate(["train"] * 24 + ["val"] * 7 + ["test"] * 5):
        name, left, top = ("red", "blue")[number % 2], 4 + number * 7 % 40, 4 + number * 5 % 24
        box = {"xmin": left, "ymin": top, "xmax": left + 30, "ymax": top + 26}
        image = Image.new("RGB", (80, 60), "grey")
        ImageDraw.Draw(image).rectangle(list(box.values()), name)
        (folder / split).mkdir(parents=True, exist_ok=True)
        image.save(folder / split / f"{number}.png")
        sides = "".join(f"<{key}>{value}</{key}>" for key, value in box.items())
        (folder / split / f"{number}.xml").write_text(
            f"<annotation><filename>{number}.png</filename>"
            f"<object><name>{name}</name><bndbox>{sides}</bndbox></object></annotation>"
        )


def command(*flags):
    from coldframe.cli.main import main

    assert main([str(flag) for flag in flags]) == 0, flags


def train(root, name):
    command(*train_flags(root, name), f"--model_dir={root}/{name}")


def store_boxes(root):
    draw_boxes(root / "images")
    command("convert", root / "images", f"--out={root}/boxes")
    for name in ("retinanet", "yolo", "fitted", "plugin"):
        train(root, name)
    run = f"--model_dir={root}/retinanet"
    command("predict", run, f"--out={root}/found", root / "images/test")
    for format, name in EXPORTS.items():
        command("export", run, f"--format={format}", f"--out={root}/{name}")


def store_others(root):
    from surface import surface

    (root / "surface.txt").write_text("\n".join(sorted(set(surface()))) + "\n")
    for name in ("figures", "poses", "clips"):
        command("convert", f"demo:{name}", f"--out={root}/{name}")
    for name in ("keypoints", "pose", "plain"):
        train(root, name)
    command("bank", f"--model_dir={root}/plain", f"--out={root}/banked", *BANK)
    train(root, "context")
    by_loss = (
        "--params_override=trainer={best_checkpoint_eval_metric: loss, validation_interval: 10}"
    )
    command(*train_flags(root, "pose"), by_loss, f"--model_dir={root}/worst")


def in_process_of_its_own(root, part):
    done = subprocess.run([sys.executable, __file__, root, part], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


if __name__ == "__main__":
    import coldframe

    root = Path(sys.argv[1])
    assert Path(coldframe.__file__).is_relative_to(root), "today's code stands in for the release"
    if sys.argv[2:]:
        with contextlib.chdir(root):
            {"boxes": store_boxes, "others": store_others}[sys.argv[2]](root)
    else:
        with ThreadPoolExecutor() as pool:
            list(pool.map(in_process_of_its_own, [root] * 2, ["boxes", "others"]))
