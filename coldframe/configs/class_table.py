"""Puts a run's class table into its config, so that the run needs no other file to name classes."""

from collections.abc import Mapping

from coldframe import files
from coldframe.configs.experiment import ClassConfig, TaskConfig
from coldframe.errors import ConfigError
from coldframe.records.classes import ClassInfo, ClassTable
from coldframe.records.label_map import read_label_map


def label_map_path(config: TaskConfig) -> str | None:
    """A decoder's own label map, which defines the ids that it gives out, or else the task's."""
    decoders = [data.decoder.get() for data in (config.train_data, config.validation_data)]
    own = [getattr(decoder, "label_map", None) for decoder in decoders]
    return own[0] or config.label_map or own[1]


def apply_label_map(config: TaskConfig) -> None:
    """Sets `classes` from the label map. A saved table outlives the file that it came from."""
    if config.classes and config.model.num_classes is None:  # As after a data.yaml.
        config.model.num_classes = max(entry.output for entry in config.classes) + 1
    path = label_map_path(config)
    if not path or (config.classes and not files.exists(path)):
        return
    names = read_label_map(path, use_display_name=True)
    if not config.classes:
        set_classes(config, names, path)
    elif names != {entry.id: entry.name for entry in config.classes}:
        raise ConfigError(
            f"{path}: holds other classes than task.classes. To use the file, set task.classes "
            "and task.model.num_classes to null."
        )


def set_classes(config: TaskConfig, names: Mapping[int, str], source: str) -> None:
    """A stated `num_classes` makes stored ids the indices; without it the ids are packed."""
    stated = config.model.num_classes
    if stated is None:
        table = ClassTable.compact(names)
    elif (largest := max(names)) < stated:
        table = ClassTable([ClassInfo(id, name, id) for id, name in names.items()], stated)
    else:
        raise ConfigError(
            f'{source}: class "{names[largest]}" has id {largest}, but task.model.num_classes is '
            f"{stated}, which allows ids up to {stated - 1}. Set it to null to take the classes "
            f"from the data, or to {largest + 1}."
        )
    config.classes = [ClassConfig(**entry._asdict()) for entry in table]
    config.model.num_classes = table.size


def class_table(config: TaskConfig) -> ClassTable | None:
    """The table in `config`; for a bare `num_classes`, one whose names are the ids."""
    size = config.model.num_classes
    if config.classes:
        classes = [ClassInfo(entry.id, entry.name, entry.output) for entry in config.classes]
        return ClassTable(classes, size or len(classes), label_map_path(config) or "task.classes")
    if size is None:
        return None
    source = f"the range 0 to {size - 1} that task.model.num_classes allows"
    return ClassTable([ClassInfo(id, str(id), id) for id in range(size)], size, source)
