"""Decoders of tf.Example records that hold one image and its boxes."""

import re
from collections.abc import Mapping

import tensorflow as tf

from coldframe.configs.data import LabelMapDecoderConfig, SimpleDecoderConfig
from coldframe.dataloaders import hints
from coldframe.dataloaders.decoder import Decoder, Example, first, image_id, read_features
from coldframe.dataloaders.decoders.objects import checked_objects
from coldframe.dataloaders.faults import Check, first_of
from coldframe.errors import ConfigError, nearest
from coldframe.ops.boxes import area, corners
from coldframe.ops.lookup import MISSING, lookup_names
from coldframe.ops.tuning import branches
from coldframe.records import keys
from coldframe.records.classes import ClassTable
from coldframe.records.label_map import read_label_aliases

_DTYPES = {
    **dict.fromkeys([keys.ENCODED, keys.SOURCE_ID, keys.FILE_NAME, keys.CLASS_NAME], tf.string),
    **dict.fromkeys([keys.HEIGHT, keys.WIDTH, keys.CLASS_ID, keys.IS_CROWD], tf.int64),
    **dict.fromkeys([*keys.BOX, keys.AREA], tf.float32),
}


class BoxDecoder(Decoder):
    """The base of decoders whose examples a detector can learn from. An example holds:

    - `image` [h, w, 3] uint8, `height`, `width`, and the strings `source_id` and `file_name`;
    - `groundtruth_boxes` [n, 4], as fractions of the image;
    - per box, `groundtruth_classes` (stored ids), `groundtruth_outputs` (the model's indices),
      `groundtruth_area` (square pixels), `groundtruth_is_crowd` and `groundtruth_weights`;
      and `groundtruth_is_difficult`, if the kind of record can hold that mark.

    Without a class table, any id from 0 up is accepted and is its own index.
    """

    def __init__(self, classes: ClassTable | None = None) -> None:
        self.classes = classes

    def load(self, example: Example) -> Example:
        example = super().load(example)
        pixels = example["groundtruth_boxes"] * corners([example["height"], example["width"]])
        stored = example["groundtruth_area"]
        return example | {"groundtruth_area": tf.where(stored < 0, area(pixels), stored)}


class SimpleDecoder(BoxDecoder):
    """Reads classes from the stored ids."""

    keys = (keys.ENCODED, *keys.BOX, keys.CLASS_ID)

    def __init__(
        self, classes: ClassTable | None = None, *, regenerate_source_id: bool = False
    ) -> None:
        super().__init__(classes)
        self._regenerate = regenerate_source_id
        self.texts: dict[str, str] = {}
        """Features with a string for each box, which become `groundtruth_NAME`, by that name."""

    def parse(self, serialized: tf.Tensor) -> Example:
        features, unreadable = _read_features(serialized, self._types)
        image, source_id = first(features[keys.ENCODED]), first(features[keys.SOURCE_ID])
        ids, class_check = self._class_ids(features)
        checks: list[Check] = [
            (unreadable, lambda: ["it is not a tf.Example with features of the expected types."]),
            (image == "", lambda: [f"{keys.ENCODED} is missing or empty: it holds no image."]),
            class_check,
        ]
        objects = checked_objects(
            [features[key] for key in keys.BOX],
            ids,
            self.classes,
            checks=checks,
            area=features[keys.AREA],
            is_crowd=features[keys.IS_CROWD],
            is_difficult=features[keys.DIFFICULT],
            texts={name: features[key] for name, key in self.texts.items()},
        )
        return objects | {
            "image": image,
            "source_id": image_id(source_id, image, self._regenerate),
            "file_name": first(features[keys.FILE_NAME]),
            "height": first(features[keys.HEIGHT], -1),
            "width": first(features[keys.WIDTH], -1),
            "groundtruth_names": features[keys.CLASS_NAME],
        }

    @property
    def _types(self) -> dict[str, tf.DType]:
        return _DTYPES | dict.fromkeys(self.texts.values(), tf.string)

    def _class_ids(self, features: Mapping[str, tf.Tensor]) -> tuple[tf.Tensor, Check]:
        ids = features[keys.CLASS_ID]
        only_text = (tf.size(ids) == 0) & (tf.size(features[keys.CLASS_NAME]) > 0)
        message = (
            f"it has class names but no {keys.CLASS_ID}. Set decoder.type to label_map_decoder, "
            "and give it a label_map."
        )
        return ids, (only_text, lambda: [message])

    def hint(self, problem: str, serialized: bytes) -> str:
        if "expected types" in problem:
            return "".join(hints.wrong_types(serialized, self._types))
        is_about_keys = any(words in problem for words in ("no image", "boxes have"))
        return super().hint(problem, serialized) if is_about_keys else ""

    def review(self, serialized: bytes) -> str | None:
        """A label map from another dataset, seen in a name that it lists under another id."""
        names = self.classes.names if self.classes else {}
        known = {name: id for id, name in names.items() if name != str(id)}
        feature = tf.train.Example.FromString(serialized).features.feature
        ids, texts = feature[keys.CLASS_ID].int64_list, feature[keys.CLASS_NAME].bytes_list
        for id, text in zip(ids.value, texts.value, strict=False):
            name = text.decode(errors="replace")
            if self.classes and name in known and names.get(id) != name:
                return (
                    f'it gives "{name}" the id {id}, but {self.classes.source} gives it '
                    f"{known[name]}. Use the label map that belongs to these records, or "
                    "label_map_decoder to go by names."
                )
        return _other_task(serialized)


class LabelMapDecoder(SimpleDecoder):
    """Reads classes from the stored names, through a label map file or a dict of ids by name."""

    keys = (keys.ENCODED, *keys.BOX, keys.CLASS_NAME)

    def __init__(
        self,
        label_map: str | Mapping[str, int],
        classes: ClassTable | None = None,
        *,
        regenerate_source_id: bool = False,
    ) -> None:
        super().__init__(classes, regenerate_source_id=regenerate_source_id)
        self._names = ClassNames(label_map, classes)

    def _class_ids(self, features: Mapping[str, tf.Tensor]) -> tuple[tf.Tensor, Check]:
        return self._names.ids(features[keys.CLASS_NAME])

    def hint(self, problem: str, serialized: bytes) -> str:
        return self._names.hint(problem) or super().hint(problem, serialized)

    def review(self, serialized: bytes) -> str | None:
        return _other_task(serialized)


class ClassNames:
    """Looks up stored class names, by name or display name."""

    def __init__(self, label_map: str | Mapping[str, int], classes: ClassTable | None) -> None:
        is_file = isinstance(label_map, str)
        self._ids = read_label_aliases(label_map) if isinstance(label_map, str) else label_map
        self._source = label_map if is_file else classes.source if classes else "the label map"

    def ids(self, names: tf.Tensor) -> tuple[tf.Tensor, Check]:
        ids = lookup_names(self._ids, names)
        unknown = ids == MISSING
        return ids, (
            tf.reduce_any(unknown),
            lambda: ['class "', first_of(names, unknown), f'" is not in {self._source}.'],
        )

    def hint(self, problem: str) -> str:
        if not (unknown := re.match(r'class "(.*)" is not in ', problem, re.S)):
            return ""
        if not unknown[1].isdecimal() and all(name.isdecimal() for name in self._ids):
            return " This decoder reads class names: set its label_map, or task.label_map."
        match = nearest(unknown[1], self._ids)
        return f' Nearest: "{match}".' if match else " Add it there, or mend the record."


def _other_task(serialized: bytes) -> str | None:
    """Such records would all pass as images without objects."""
    stored = tf.train.Example.FromString(serialized).features.feature
    others = {keys.IMAGE_CLASS_ID: "classifier_small", keys.LABEL_IMAGE: "segmenter_small"}
    for key in others.keys() & set(stored) if keys.YMIN not in stored else ():
        return f"it has {key}, and no boxes. Train a recipe such as {others[key]} on it."
    return None


def _read_features(
    serialized: tf.Tensor, types: dict[str, tf.DType]
) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
    """Difficult marks of another type spoil no record. They come out as a list that is too long."""
    features, unreadable = read_features(serialized, types | {keys.DIFFICULT: tf.int64})

    def without_marks() -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        others, is_unreadable = read_features(serialized, types)
        length = (tf.size(others[keys.YMIN]) + 1) * tf.cast(~is_unreadable, tf.int32)
        return others | {keys.DIFFICULT: tf.ones([length], tf.int64)}, is_unreadable

    return branches.cond(unreadable, without_marks, lambda: (features, unreadable))


def simple(config: SimpleDecoderConfig, classes: ClassTable | None) -> Decoder:
    return SimpleDecoder(classes, regenerate_source_id=config.regenerate_source_id)


def with_label_map(config: LabelMapDecoderConfig, classes: ClassTable | None) -> Decoder:
    label_map = chosen_label_map(config.label_map, classes)
    return LabelMapDecoder(label_map, classes, regenerate_source_id=config.regenerate_source_id)


def chosen_label_map(path: str, classes: ClassTable | None) -> str | Mapping[str, int]:
    """A decoder's own label map, or else the names in the task's class table."""
    if not path and not classes:
        raise ConfigError("This decoder reads class names: set its label_map, or task.label_map.")
    return path or {entry.name: entry.id for entry in classes or ()}
