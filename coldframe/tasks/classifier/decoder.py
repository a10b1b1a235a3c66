"""Decoders of images that are labelled as a whole, from records or TFDS."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from coldframe.dataloaders.decoder import Decoder, Example, image_id
from coldframe.dataloaders.decoders.boxes import ClassNames
from coldframe.dataloaders.decoders.objects import known_ids
from coldframe.dataloaders.decoders.plain import Features, ImageDecoder
from coldframe.dataloaders.decoders.tfds import with_encoded_image
from coldframe.dataloaders.faults import FAULT, NOTES, Check, first_fault
from coldframe.errors import ConfigError
from coldframe.ops.lookup import MISSING, lookup_ids
from coldframe.records import keys
from coldframe.records.classes import ClassTable


class ClassDecoder(ImageDecoder):
    """Gives lists of `groundtruth_classes` (stored ids) and `groundtruth_outputs`.

    With `names` it goes by the stored names. Unless `is_multilabel`, each list has one entry.
    """

    def __init__(
        self,
        classes: ClassTable | None = None,
        *,
        is_multilabel: bool = False,
        names: ClassNames | None = None,
        image_key: str = keys.ENCODED,
        label_key: str = keys.IMAGE_CLASS_ID,
    ) -> None:
        super().__init__(image_key, names)
        self._classes, self._is_multilabel = classes, is_multilabel
        self.label_types = {label_key: tf.int64, keys.IMAGE_CLASS_NAME: tf.string}
        self.keys = image_key, keys.IMAGE_CLASS_NAME if names else label_key

    def labels(self, features: Features) -> tuple[Example, Sequence[Check]]:
        texts, key = features[keys.IMAGE_CLASS_NAME], self.keys[1]
        ids, *unknown = self._stored_names.ids(texts) if self._stored_names else [features[key]]
        labels, checks = _checked(ids, self._classes, self._is_multilabel, key)
        return labels | {"groundtruth_names": texts}, [*unknown, *checks]


class TfdsClassDecoder(Decoder):
    """For a dataset with an `image`, and a `label` or a list of `labels`."""

    def __init__(self, features: Any, classes: ClassTable | None, *, is_multilabel: bool) -> None:
        listed = list(features.keys())
        self._key = "label" if "label" in listed else "labels"
        if not {"image", self._key} <= set(listed):
            raise ConfigError(
                f"The TFDS dataset has the features {', '.join(listed)}, but a classifier needs "
                "image and label. Choose another tfds_name."
            )
        self._features, self._classes, self._is_multilabel = features, classes, is_multilabel

    @property
    def class_names(self) -> dict[int, str]:
        return dict(enumerate(getattr(self._features[self._key], "names", ())))

    def parse(self, serialized: tf.Tensor) -> Example:
        record = with_encoded_image(self._features, serialized)
        ids = tf.reshape(tf.cast(record[self._key], tf.int64), [-1])
        labels, checks = _checked(ids, self._classes, self._is_multilabel, self._key)
        name = record.get("file_name", record.get("image/filename", tf.constant("")))
        size = dict.fromkeys(["height", "width"], tf.constant(-1, tf.int64))
        image = {"image": record["image"], "file_name": name, **size}
        id = image_id(name, record["image"])
        return labels | image | {"source_id": id, FAULT: first_fault(*checks), NOTES: {}}


def _checked(
    ids: tf.Tensor, classes: ClassTable | None, is_multilabel: bool, key: str
) -> tuple[Example, list[Check]]:
    outputs = ids if classes is None else lookup_ids({c.id: c.output for c in classes}, ids)
    checks = [known_ids(ids, outputs <= MISSING, classes)]
    if not is_multilabel:
        fix = " classes. Give each image one, or set is_multilabel in task.train_data."
        checks += [
            (tf.size(ids) == 0, lambda: [f"{key} is missing: the image has no class."]),
            (tf.size(ids) > 1, lambda: ["it has ", tf.size(ids), fix]),
        ]
    return {"groundtruth_classes": ids, "groundtruth_outputs": outputs}, checks
