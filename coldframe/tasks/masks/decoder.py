"""Reads each object's mask as a patch of its box. No mask is kept at the size of the image."""

import tensorflow as tf

from coldframe.dataloaders.decoder import Decoder, Example
from coldframe.dataloaders.decoders.boxes import SimpleDecoder
from coldframe.dataloaders.faults import FAULT, NOTES, attempt, count
from coldframe.ops import patches
from coldframe.ops.boxes import corners
from coldframe.ops.tuning import branches
from coldframe.records import keys

SIDE = 56
RLES, PNGS = "groundtruth_mask_strings", "groundtruth_mask_images"
PATCHES, FRAMES = (f"groundtruth_{name}" for name in (patches.PATCHES, patches.FRAMES))


class MaskDecoder(Decoder):
    """A box decoder's example, with PATCHES and FRAMES. Until it is loaded it has RLES and PNGS."""

    def __init__(self, boxes: SimpleDecoder) -> None:
        self._boxes, self.keys = boxes, boxes.keys
        boxes.texts = {"mask_strings": keys.MASK_RLE, "mask_images": keys.MASK_PNG}

    def parse(self, serialized: tf.Tensor) -> Example:
        example = self._boxes.parse(serialized)
        lacking = count((example[RLES] == "") & (example[PNGS] == ""))
        return example | {NOTES: example[NOTES] | {"objects without a mask": lacking}}

    def load(self, example: Example) -> Example:
        example = self._boxes.load(example)
        rles, pngs, boxes = example.pop(RLES), example.pop(PNGS), example["groundtruth_boxes"]
        size = tf.stack([example["height"], example["width"]])
        found, is_damaged = branches.cond(
            tf.reduce_any(pngs != ""),
            lambda: _from_pngs(pngs, boxes),
            lambda: (from_run_lengths(rles, boxes, size), False),
        )
        fault = f"one of its {keys.MASK_PNG} cannot be decoded. Write a PNG for each object."
        return example | {
            PATCHES: tf.ensure_shape(found, [None, SIDE, SIDE]),
            FRAMES: patches.frames_of(boxes),
            FAULT: tf.where(is_damaged & (example[FAULT] == ""), fault, example[FAULT]),
        }

    def hint(self, problem: str, serialized: bytes) -> str:
        return self._boxes.hint(problem, serialized)

    def review(self, serialized: bytes) -> str | None:
        stored = tf.train.Example.FromString(serialized).features.feature
        has_masks = keys.MASK_RLE in stored or keys.MASK_PNG in stored
        if not has_masks and stored[keys.YMIN].float_list.value:
            return "it has boxes, but no masks. Convert the source again with --task=masks."
        return self._boxes.review(serialized)


def from_run_lengths(rles: tf.Tensor, boxes: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """[n, SIDE, SIDE]. A pixel is set if an odd number of runs ends at or before it."""
    ends = tf.cumsum(_runs(rles), axis=1)
    rows, columns = _pixels(boxes, size)
    places = tf.reshape(columns[:, None] * size[0] + rows[..., None], [-1, SIDE * SIDE])
    is_set = (tf.searchsorted(ends, places, side="right") % 2 == 1) & (places < ends[:, -1:])
    return tf.reshape(tf.cast(is_set, tf.uint8), [-1, SIDE, SIDE])


def _runs(rles: tf.Tensor) -> tf.Tensor:
    """[n, m] lengths, padded with zeros, from COCO's strings.

    A number is written five bits to a character, lowest first. 32 marks that more follow, and 16
    in the last is the sign. From the fourth on, a number is its run less the last but one.
    """
    rles = rles + "0"  # Ends any number that was cut short, and leaves no row empty.
    codes = tf.cast(tf.io.decode_raw(tf.strings.reduce_join(rles), tf.uint8), tf.int64) - 48
    is_last, places = tf.bitwise.bitwise_and(codes, 32) == 0, tf.range(tf.size(codes, tf.int64))
    number = tf.cumsum(tf.cast(is_last, tf.int64), exclusive=True)
    shift = 5 * (places - tf.gather(tf.math.segment_min(places, number), number))
    digits = tf.bitwise.bitwise_and(codes, 31)
    digits = tf.where(is_last & (digits >= 16), digits - 32, digits)
    numbers = tf.math.segment_sum(
        digits * tf.bitwise.left_shift(tf.ones_like(shift), shift), number
    )
    last = tf.gather(number, tf.cumsum(tf.strings.length(rles)) - 1)
    rows = tf.RaggedTensor.from_row_limits(numbers, last + 1, validate=False)
    lengths = rows.row_lengths() - 1
    half = tf.reduce_max(tf.concat([lengths, [0]], axis=0)) // 2 + 1
    first, pairs = tf.split(rows.to_tensor(shape=tf.stack([-1, 2 * half + 1])), [1, -1], axis=1)
    later = tf.reshape(tf.cumsum(tf.reshape(pairs, [-1, half, 2]), axis=1), [-1, 2 * half])
    is_real = tf.range(2 * half + 1) < lengths[:, None]
    return tf.concat([first, later], axis=1) * tf.cast(is_real, tf.int64)


def _pixels(boxes: tf.Tensor, size: tf.Tensor) -> list[tf.Tensor]:
    """The [n, SIDE] rows and columns under the cells of each box."""
    low, high = tf.split((boxes * corners(size))[..., None], 2, axis=1)
    places = low + (tf.range(SIDE, dtype=tf.float32) + 0.5) / SIDE * (high - low)
    return tf.unstack(tf.minimum(tf.cast(places, tf.int64), size[:, None] - 1), 2, axis=1)


def _from_pngs(pngs: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """One at a time. A mask may be 0 and 1, 0 and 255, or have soft edges."""

    def decode(png: tf.Tensor, box: tf.Tensor) -> tf.Tensor:
        mask = tf.io.decode_png(png, channels=1)[..., 0]
        rows, columns = _pixels(box[None], tf.shape(mask, tf.int64))
        patch = tf.gather(tf.gather(mask, rows[0]), columns[0], axis=1)
        return tf.cast(patch > tf.reduce_max(mask) // 2, tf.uint8)

    def one(row: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        return tf.cond(row[0] == "", lambda: tf.zeros([SIDE] * 2, tf.uint8), lambda: decode(*row))

    def every(rows: dict[str, tf.Tensor]) -> tuple[tf.Tensor, bool]:
        spec = tf.TensorSpec([SIDE, SIDE], tf.uint8)
        pairs = rows["pngs"], rows["boxes"]
        return tf.map_fn(one, pairs, fn_output_signature=spec, parallel_iterations=1), False

    blank = tf.zeros([tf.size(pngs), SIDE, SIDE], tf.uint8)
    return attempt(every, {"pngs": pngs, "boxes": boxes}, (blank, True))
