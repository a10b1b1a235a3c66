"""Settings that follow from a dataset, rather than from the user."""

import os

from coldframe.configs.data import DataConfig
from coldframe.configs.experiment import TaskConfig
from coldframe.configs.loading import nodes
from coldframe.configs.loading.merge import for_boxes, merged
from coldframe.dataloaders.source import match_files
from coldframe.datasets.cache import is_dataset_source, records_folder
from coldframe.errors import DataError

SPLITS = {True: "train_data", False: "validation_data"}
KEPT = ("model", "annotation_file")
"""A dataset's data.yaml clears these in a recipe. Here the user has had the last word on them."""


class DatasetSources:
    """Points an `input_path` that names an annotation file, folder or demo at its records.

    One source gives both splits, unless validation names data of its own.
    """

    def __init__(self, config: TaskConfig) -> None:
        train, validation = config.train_data, config.validation_data
        self._lent = train.input_path if _is_source(train) and not validation.is_set else ""
        validation.input_path = self._lent or validation.input_path
        self._read: dict[str, dict[str, nodes.Node]] = {}
        self._kind = config.label_kind
        self._is_shared = validation.input_path == train.input_path
        for data in (train, validation):
            _check_mix(data)
            if _is_source(data):
                self._adopt_facts(config, data)
                self._point_at_records(data)

    def resolve(self, data: DataConfig) -> DataConfig:
        """Makes `data` name records where it names a source."""
        if not (data.is_set or data.is_training):
            data.input_path = self._lent
        if _is_source(data):
            self._point_at_records(data)
        return data

    def _settings(self, data: DataConfig) -> dict[str, nodes.Node]:
        source = str(data.input_path)
        if source not in self._read:
            folder = records_folder(source, hold_out=self._is_shared, task=self._kind)
            path = os.path.join(folder, "data.yaml")
            entries = _entries(_entries(nodes.from_file(path))["task"])
            self._read[source] = for_boxes(entries) if self._kind != "keypoints" else entries
        return self._read[source]

    def _adopt_facts(self, config: TaskConfig, data: DataConfig) -> None:
        """Takes the label map, skeleton and the like, where the config has none."""
        own = config.as_dict() | {"test_data": config.test_data.input_path}
        facts = {
            name: node
            for name, node in self._settings(data).items()
            if name not in (*KEPT, *SPLITS.values()) and not own.get(name)
        }
        _apply(config, facts)

    def _point_at_records(self, data: DataConfig) -> None:
        settings, split = self._settings(data), SPLITS[data.is_training]
        if split not in settings:
            raise DataError(
                f"{data.input_path}: its data.yaml names no {split}. Add it there, or name record "
                f"files in task.{split}.input_path."
            )
        _apply(data, _entries(settings[split]))
        if not self._is_shared and not data.is_training and data.decoder.type == "simple_decoder":
            # Two sources number their classes apart, so they are joined by name.
            data.decoder.type = "label_map_decoder"


def is_present(data: DataConfig) -> bool:
    """Whether `data` names files that exist. A recipe's own paths often do not."""
    try:
        return bool(data.tfds_name or match_files(data.input_path))
    except DataError:
        return False


def _check_mix(data: DataConfig) -> None:
    """A converted folder read as records would put its validation split into training."""
    if not data.is_set or _is_source(data):
        return
    groups = data.input_path.values() if isinstance(data.input_path, dict) else [data.input_path]
    entries = [
        entry for group in groups for entry in ([group] if isinstance(group, str) else group)
    ]
    for path in {*entries, *(part.strip() for entry in entries for part in entry.split(","))}:
        if path and is_dataset_source(path):
            raise DataError(
                f"input_path names the dataset {path}, but a list or a mix takes record files. Run "
                "`coldframe convert` on it if need be, and name one split: DIR/train-*.tfrecord."
            )


def _is_source(data: DataConfig) -> bool:
    return isinstance(data.input_path, str) and is_dataset_source(data.input_path)


def _entries(node: nodes.Node) -> dict[str, nodes.Node]:
    if not isinstance(node.value, dict):
        raise DataError(f"{node.place}: is not as `coldframe convert` wrote it. Convert again.")
    return node.value


def _apply(config: TaskConfig | DataConfig, entries: dict[str, nodes.Node]) -> None:
    merged(config, nodes.Node(entries, "data.yaml"))
