"""TensorFlow Datasets as a source. TFDS finds the files and decodes their features; the common
reader does the rest, so sharding, seeds and resuming work as they do for any records."""

import json
import os
import shlex
from typing import Any

import tensorflow as tf

from coldframe import registry
from coldframe.configs.data import DataConfig
from coldframe.dataloaders.decoder import Decoder, Example
from coldframe.dataloaders.decoders.boxes import BoxDecoder
from coldframe.dataloaders.decoders.objects import checked_objects
from coldframe.dataloaders.source import Part
from coldframe.errors import DataError, missing_extra
from coldframe.records.classes import ClassTable


class TfdsBoxDecoder(BoxDecoder):
    """Decodes COCO's and VOC's features: `image`, and `objects` with `bbox` and `label`."""

    def __init__(self, features: Any, classes: ClassTable | None = None) -> None:
        super().__init__(classes)
        self._features = features

    @property
    def class_names(self) -> dict[int, str]:
        label = self._features["objects"]["label"]
        return dict(enumerate(label.names))

    def parse(self, serialized: tf.Tensor) -> Example:
        record = with_encoded_image(self._features, serialized)
        objects = record["objects"]
        file_name = record.get("image/filename", tf.constant(""))
        has_id = "image/id" in record
        unknown = tf.constant(-1, tf.int64)
        return checked_objects(
            tf.unstack(objects["bbox"], 4, axis=1),
            objects["label"],
            self.classes,
            area=objects.get("area"),
            is_crowd=objects.get("is_crowd"),
            is_difficult=objects.get("is_difficult"),
        ) | {
            "image": record["image"],
            "source_id": tf.strings.as_string(record["image/id"]) if has_id else file_name,
            "file_name": file_name,
            "height": unknown,
            "width": unknown,
        }


def tfds_parts(data: DataConfig) -> list[Part]:
    splits = _builder(data).info.splits
    try:
        instructions = splits[data.tfds_split].file_instructions
    except (KeyError, ValueError, AssertionError) as error:
        raise DataError(
            f'tfds_split "{data.tfds_split}" is not in {data.tfds_name}, which has: '
            f"{', '.join(splits)}."
        ) from error
    return [Part(os.fspath(i.filename), i.skip, i.take) for i in instructions]


def tfds_decoder(data: DataConfig, classes: ClassTable | None) -> Decoder:
    decoder = registry.load(registry.tfds_decoders.get(data.tfds_family))
    return decoder(tfds_features(data), classes)


def tfds_features(data: DataConfig) -> Any:
    return _builder(data).info.features


def with_encoded_image(features: Any, serialized: tf.Tensor) -> dict[str, Any]:
    decoders = {"image": _tfds().decode.SkipDecoding()}
    return dict(features.deserialize_example(serialized, decoders=decoders))


def _builder(data: DataConfig) -> Any:
    """Reads only what is on disk: a typo in the folder must not start a download of 25 GB."""
    tfds = _tfds()
    folder = data.tfds_data_dir or None
    try:
        return tfds.core.read_only_builder.builder_from_files(data.tfds_name, data_dir=folder)
    except tfds.core.DatasetNotFoundError as error:
        raise DataError(
            f"The TFDS dataset {data.tfds_name} is not prepared in {folder or 'its usual folder'}. "
            "Point tfds_data_dir at it, or download and prepare it with:\n"
            f"  {_prepare_command(data.tfds_name, folder)}"
        ) from error


def _prepare_command(name: str, folder: str | None) -> str:
    """TFDS's own command line starts only with Apache Beam and mlcroissant, which this spares."""
    arguments = json.dumps(name) + (f", data_dir={json.dumps(folder)}" if folder else "")
    code = f"import tensorflow_datasets as tfds; tfds.builder({arguments}).download_and_prepare()"
    return shlex.join(["python", "-c", code])


def _tfds() -> Any:
    try:
        import tensorflow_datasets
    except ImportError as error:
        raise missing_extra("tfds", "tfds_name") from error
    return tensorflow_datasets
