"""COCO's 80 classes, whose ids run to 90 with gaps."""

import tensorflow as tf

from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.decoders.boxes import SimpleDecoder
from coldframe.dataloaders.faults import NOTES, count
from coldframe.ops.lookup import MISSING, lookup_ids
from coldframe.records.coco_classes import COCO_IDS as COCO_IDS

DROPPED = "objects outside COCO's 80 classes, dropped by coco91_to_80"


class Coco80Decoder(SimpleDecoder):
    """Gives COCO's classes the outputs 0 to 79, and drops and counts objects of any other id."""

    def __init__(self, *, regenerate_source_id: bool = False) -> None:
        super().__init__(None, regenerate_source_id=regenerate_source_id)

    def parse(self, serialized: tf.Tensor) -> Example:
        example = super().parse(serialized)
        table = {id: output for output, id in enumerate(COCO_IDS)}
        outputs = example["groundtruth_outputs"] = lookup_ids(table, example["groundtruth_classes"])
        keep = tf.where(outputs != MISSING)[:, 0]
        for name in ("boxes", "classes", "outputs", "area", "is_crowd", "weights"):
            example[f"groundtruth_{name}"] = tf.gather(example[f"groundtruth_{name}"], keep)
        return example | {NOTES: example[NOTES] | {DROPPED: count(outputs == MISSING)}}
