"""Reads the weights of Model Garden's models and backbones, without Model Garden.

A TensorFlow checkpoint stores a graph of the objects that were saved. Its keys depend on the path
by which each object was first reached, so this module walks the graph instead of matching keys.
"""

import re
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from coldframe import files
from coldframe.errors import UserError
from coldframe.models.weights import named_weights
from coldframe.ops.tuning.internals import ObjectGraph

# Our names for the layers in Model Garden's blocks, by their attribute there.
RESIDUAL_BLOCK = {"_shortcut": "shortcut_conv", "_norm0": "shortcut_norm"} | {
    f"_{kind}{step}": f"step{step}_{kind}" for kind in ("conv", "norm") for step in (1, 2, 3)
}
INVERTED_BLOCK = {
    f"_{kind}{index}": f"{step}_{kind}"
    for kind in ("conv", "norm")
    for index, step in enumerate(["expand", "depthwise", "project"])
}
MOBILENET_STEM = {"_conv0": "stem_conv", "_norm0": "stem_norm"}
# Our names for the layers of its FPN and head, by their name there.
NAMED_LAYERS = {
    r"lateral_(\d+)": r"level\1_lateral",
    r"post_hoc_(\d+)": r"level\1_smooth",
    r"coarser_(\d+)": r"level\1_downsample",
    r"norm_(\d+)": r"level\1_norm",
    r"(class|box)net-conv_(\d+)": r"\1\2_conv",
    r"(class|box)net-conv-norm_(\d+)_(\d+)": r"\1\3_level\2_norm",
    r"scores": "class_output",
    r"boxes": "box_output",
    r"segmentation_head_(conv|norm)_(\d+)": r"step\2_\1",
    r"segmentation_head_deeplabv3p_fusion_(conv|norm)": r"fusion_\1",
    r"segmentation_output": "output",
}


def is_garden_checkpoint(path: str) -> bool:
    """Whether `path` is a TensorFlow checkpoint, or a folder of them, with a Keras 2 backbone."""
    prefix = _prefix(path)
    if prefix is None:
        return False
    backbone = _open(prefix).part("backbone")
    return backbone is not None and "layer_with_weights-0" in backbone.children


def read_garden_checkpoint(path: str, model: keras.Model) -> dict[str, np.ndarray]:
    """The stored values for the weights of `model`, keyed like `named_weights(model)`.

    The backbone must fit whole. Weights of the decoder and head may be absent, or have other
    shapes, as they do for another class count: what to do about that is the caller's choice.
    """
    prefix = _prefix(path)
    root = _open(prefix) if prefix else None
    backbone = root.part("backbone") if root else None
    if root is None or backbone is None:
        raise UserError(
            f"{path}: is not a Model Garden checkpoint with a backbone. Check the path."
        )
    ours = model if model.name == "backbone" else model.get_layer("backbone")
    within = "" if ours is model else "backbone/"
    values = {within + key: value for key, value in _backbone(path, backbone, ours).items()}
    for name in ("decoder", "head"):
        if part := root.part(name):
            values |= {f"{name}/{key}": value for key, value in _by_layer_name(part)}
    values |= {f"head/{key}": value for key, value in _classifier(root)}
    values |= {f"decoder/{key}": value for key, value in _aspp(root)}
    return {key: values[key] for key in named_weights(model) if key in values}


class _Object:
    """A node of a checkpoint's object graph."""

    def __init__(self, prefix: str, reader: Any, graph: ObjectGraph, id: int) -> None:
        self._source = prefix, reader, graph
        self._node = graph.nodes[id]
        self.id = id

    @property
    def children(self) -> dict[str, "_Object"]:
        return {c.local_name: _Object(*self._source, c.node_id) for c in self._node.children}

    @property
    def variable_name(self) -> str | None:
        """The name it had, such as "lateral_3/kernel", or None if it is not a variable."""
        stored = [a for a in self._node.attributes if a.name == "VARIABLE_VALUE"]
        return stored[0].full_name if stored else None

    def value(self) -> np.ndarray:
        prefix, reader, _ = self._source
        return _read(prefix, reader, self._node.attributes[0].checkpoint_key)

    def part(self, name: str) -> "_Object | None":
        """A part of the model, whether it was saved by itself or inside the whole."""
        owners = [self, *filter(None, [self.children.get("model")])]
        found = (owner.children.get(key) for owner in owners for key in (name, f"_{name}"))
        return next(filter(None, found), None)

    def layers(self) -> list["_Object"]:
        children = self.children
        count = sum(name.startswith("layer_with_weights-") for name in children)
        return [children[f"layer_with_weights-{index}"] for index in range(count)]

    def weights(self) -> dict[str, np.ndarray]:
        return {k: c.value() for k, c in self.children.items() if c.variable_name is not None}


def _backbone(path: str, stored: _Object, model: keras.Model) -> dict[str, np.ndarray]:
    """Backbone layers have no names of their own, so they are paired in order."""
    if any(isinstance(layer, keras.layers.ZeroPadding2D) for layer in model.layers):
        raise UserError(
            f"{path}: Model Garden's weights need its padding and shortcuts. "
            "Set backbone.resnet.convention to garden."
        )
    weights = named_weights(model)
    matches = (re.match(r"level(\d+)_block(\d+)", key) for key in weights)
    places = sorted({(int(m[1]), int(m[2])) for m in matches if m})
    units = stored.layers()
    if units and "_conv0" in units[0].children:
        layers, blocks, table = _renamed(units[0], MOBILENET_STEM), units[1:], INVERTED_BLOCK
    else:
        stems = [f"{s}_{kind}" for s in ("stem", "stem2", "stem3") for kind in ("conv", "norm")]
        stems = stems if "stem2_conv/kernel" in weights else stems[:2]
        layers = dict(zip(stems, units, strict=False))
        blocks, table = units[len(stems) :], RESIDUAL_BLOCK
    # The checkpoint may go on past our last block, to a classifier's or a coarser level's.
    for (level, index), block in zip(places, blocks, strict=False):
        layers |= _renamed(block, table, f"level{level}_block{index}_")
    if "top_conv/kernel" in weights:
        layers |= _renamed(units[-1], {"_conv0": "top_conv", "_norm0": "top_norm"})
    values = {
        f"{name}/{weight.removeprefix('depthwise_')}": value
        for name, layer in layers.items()
        for weight, value in layer.weights().items()
    }
    misfits = [k for k, w in weights.items() if k not in values or values[k].shape != w.shape]
    misfits += [key for key in values if key not in weights]
    following = blocks[len(places) :]
    if table is RESIDUAL_BLOCK and following and "_shortcut" not in following[0].children:
        misfits.append("those of extra blocks")
    if misfits:
        raise UserError(
            f"{path}: holds another backbone than the configured one: {len(misfits)} weights "
            f"differ, such as {misfits[0]}. Copy the backbone settings from the params.yaml of "
            "its run. Only plain and dilated ResNets and MobileNetV2 can be read."
        )
    return values


def _classifier(root: _Object) -> Iterator[tuple[str, np.ndarray]]:
    """Its own layers have no names: after the backbone come a batch norm, perhaps, and a dense."""
    model = root.children.get("model", root)
    for layer in model.layers()[1:]:
        weights = layer.weights()
        name = "norm" if "gamma" in weights else "logits"
        yield from ((f"{name}/{key}", value) for key, value in weights.items())


def _aspp(root: _Object) -> Iterator[tuple[str, np.ndarray]]:
    decoder = root.part("decoder")
    if not (aspp := decoder and decoder.children.get("aspp")):
        return
    *branches, pooled = aspp.children["aspp_layers"].children.values()
    parts = {f"branch{index}": branch for index, branch in enumerate(branches)}
    parts |= {"pooled": pooled.layers()[0], "projection": aspp.children["projection"]}
    for name, part in parts.items():
        for kind, layer in zip(("conv", "norm"), part.layers(), strict=False):
            yield from ((f"{name}_{kind}/{key}", value) for key, value in layer.weights().items())


def _renamed(block: _Object, table: dict[str, str], prefix: str = "") -> dict[str, _Object]:
    return {prefix + table[name]: layer for name, layer in block.children.items() if name in table}


def _by_layer_name(part: _Object) -> Iterator[tuple[str, np.ndarray]]:
    pending, seen = [part], {part.id}
    while pending:
        current = pending.pop()
        fresh = {c.id: c for c in current.children.values() if c.id not in seen}
        seen |= fresh.keys()
        pending += fresh.values()
        scope, _, weight = (current.variable_name or "").rpartition("/")
        for pattern, ours in NAMED_LAYERS.items():
            if match := re.fullmatch(pattern, scope.rpartition("/")[2]):
                yield f"{match.expand(ours)}/{weight}", current.value()


def _prefix(path: str) -> str | None:
    """What the files of the checkpoint start with. A folder stands for its newest checkpoint."""
    if not files.is_dir(path):
        prefix = re.sub(r"\.(index|data-\d+-of-\d+)$", "", path)
        return prefix if files.exists(f"{prefix}.index") else None
    # The folder's "checkpoint" file is no guide: it often names the machine that trained.
    indexes = files.glob(f"{path.rstrip('/')}/*.index")
    steps = {name: [*map(int, re.findall(r"\d+", name.rpartition("/")[2]))] for name in indexes}
    return max(indexes, key=steps.__getitem__).removesuffix(".index") if indexes else None


def _open(prefix: str) -> _Object:
    try:
        reader = tf.train.load_checkpoint(prefix)
    except (tf.errors.OpError, ValueError) as error:
        raise _damaged(prefix) from error
    graph = ObjectGraph()
    if reader.has_tensor("_CHECKPOINTABLE_OBJECT_GRAPH"):
        graph.ParseFromString(_read(prefix, reader, "_CHECKPOINTABLE_OBJECT_GRAPH"))
    else:
        graph.nodes.add()  # TensorFlow 1 saved no objects.
    return _Object(prefix, reader, graph, 0)


def _read(prefix: str, reader: Any, key: str) -> Any:
    try:
        return reader.get_tensor(key)
    except (tf.errors.OpError, IndexError) as error:
        raise _damaged(prefix) from error


def _damaged(prefix: str) -> UserError:
    return UserError(f"{prefix}: is damaged or incomplete. Copy its .index and .data files again.")
