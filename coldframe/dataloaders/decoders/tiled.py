"""Makes an example of each tile of a large image."""

import tensorflow as tf

from coldframe.dataloaders.decoder import LABEL_IMAGE, Decoder, Example
from coldframe.dataloaders.faults import FAULT, NOTES
from coldframe.dataloaders.images import ORIGIN, WINDOW
from coldframe.dataloaders.streams import as_graph
from coldframe.ops.boxes import area, corners
from coldframe.ops.lookup import fingerprint
from coldframe.ops.tiles import windows
from coldframe.ops.tuning import branches

TILES, TILE = "tiles", "tile"
"""An image's windows as fractions of it, the whole one first; and which of them an example is."""
LEAST_SHOWN = 0.2
"""A smaller part of an object is taught as background."""
FEWEST_EMPTY = 2
_BY_OBJECT = ("boxes", "classes", "outputs", "area", "is_crowd", "weights", "is_difficult")


class TiledDecoder(Decoder):
    """Until it is loaded, each example holds the whole image and all its labels.

    Training takes no more tiles without objects than with, so that a sparse image teaches more
    than background.
    """

    expands = True

    def __init__(self, whole: Decoder, shape: tuple[int, int], *, is_training: bool) -> None:
        self._whole, self._shape, self._is_training = whole, shape, is_training

    def parse(self, serialized: tf.Tensor) -> Example:
        return self._whole.traced_parse(serialized)

    def expand(self, record: Example) -> tf.data.Dataset:
        if self._whole.expands:
            return self._whole.expand(record).flat_map(as_graph(self._tiles))
        return self._tiles(record)

    def load(self, example: Example) -> Example:
        example = dict(example)
        window = example.pop(TILES)[at := example.pop(TILE)]
        example = self._whole.load(example | {WINDOW: _in_pixels(window, example)})
        origin = example.pop(ORIGIN)
        start, end = tf.split(_in_pixels(window, example) - tf.tile(origin, [2]), 2)
        # The stand-in for an undecodable image is so small that a tile of it may hold no pixel.
        start = tf.minimum(start, tf.shape(example["image"])[:2] - 1)
        end = tf.maximum(end, start + 1)
        image = example["image"][start[0] : end[0], start[1] : end[1]]
        if LABEL_IMAGE in example:
            (top, left), (bottom, right) = (tf.unstack(at + origin, 2) for at in (start, end))
            example[LABEL_IMAGE] = example[LABEL_IMAGE][top:bottom, left:right]
        if "groundtruth_boxes" in example:
            example["groundtruth_boxes"], shown = _cut(example["groundtruth_boxes"], window)
            example["groundtruth_area"] *= shown
            for key in example.keys() & {f"groundtruth_{name}" for name in _BY_OBJECT}:
                example[key] = tf.boolean_mask(example[key], shown >= LEAST_SHOWN)
        height, width = tf.unstack(tf.shape(image, tf.int64)[:2])
        notes = {name: tf.where(at > 0, 0, n) for name, n in example[NOTES].items()}
        return example | {"image": image, "height": height, "width": width, NOTES: notes}

    def hint(self, problem: str, serialized: bytes) -> str:
        return self._whole.hint(problem, serialized)

    def _tiles(self, example: Example) -> tf.data.Dataset:
        stated = _size(example)
        size = branches.cond(
            tf.reduce_all(stated > 0), lambda: stated, lambda: _size(self._whole.load(example))
        )
        places = windows(tf.where(example[FAULT] == "", size, 1), self._shape)
        tiles = tf.cast(places, tf.float32) / corners(places[0, 2:])
        chosen = self._worth_learning(example, tiles) if self._is_training else _all(tiles)
        return tf.data.Dataset.from_tensor_slices(chosen).map(
            as_graph(lambda at: example | {TILES: tiles, TILE: at})
        )

    def _worth_learning(self, example: Example, tiles: tf.Tensor) -> tf.Tensor:
        if "groundtruth_boxes" not in example:  # Only objects can be too large for a tile.
            return _all(tiles)[tf.minimum(tf.shape(tiles)[0] - 1, 1) :]
        _, shown = _cut(example["groundtruth_boxes"], tiles[:, None])
        is_kept = tf.reduce_any(shown >= LEAST_SHOWN, axis=1) | (_all(tiles) == 0)
        kept, empty = (tf.boolean_mask(_all(tiles), mask) for mask in (is_kept, ~is_kept))
        seed = tf.stack([fingerprint(example["source_id"]), 0])
        empty = tf.gather(empty, tf.argsort(tf.random.stateless_uniform(tf.shape(empty), seed)))
        return tf.concat([kept, empty[: tf.maximum(tf.size(kept) - 1, FEWEST_EMPTY)]], axis=0)


def _all(tiles: tf.Tensor) -> tf.Tensor:
    return tf.range(tf.shape(tiles)[0])


def _size(example: Example) -> tf.Tensor:
    return tf.stack([example["height"], example["width"]])


def _in_pixels(window: tf.Tensor, example: Example) -> tf.Tensor:
    return tf.cast(tf.round(window * corners(_size(example))), tf.int32)


def _cut(boxes: tf.Tensor, window: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """What lies in the window, as fractions of it, and the share of each box that this is."""
    start, end = map(corners, tf.split(window, 2, axis=-1))
    parts = tf.minimum(tf.maximum(boxes, start), end)
    return (parts - start) / (end - start), area(parts) / area(boxes)
