import numpy as np


def resnet18_state():
    """Random values under the names and shapes of PyTorch's ResNet-18."""
    shapes = {"fc.weight": (10, 512)}

    def add(conv, norm, *shape):
        shapes[f"{conv}.weight"] = shape
        for name in ("weight", "bias", "running_mean", "running_var"):
            shapes[f"{norm}.{name}"] = shape[:1]
        shapes[f"{norm}.num_batches_tracked"] = (1,)

    add("conv1", "bn1", 64, 3, 7, 7)
    for stage, (before, width) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        for block, step in [(0, 1), (0, 2), (1, 1), (1, 2)]:
            name, inputs = f"layer{stage}.{block}", before if (block, step) == (0, 1) else width
            add(f"{name}.conv{step}", f"{name}.bn{step}", width, inputs, 3, 3)
        if stage > 1:
            name = f"layer{stage}.0.downsample"
            add(f"{name}.0", f"{name}.1", width, before, 1, 1)
    rng = np.random.default_rng(0)
    return {key: rng.random(shape, "float32") for key, shape in shapes.items()}
