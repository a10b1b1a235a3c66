"""Finds a dataset's classes in its records, when no label map lists them."""

from coldframe.configs.experiment import TaskConfig
from coldframe.console import log
from coldframe.dataloaders.checks import FILES_CHECKED, check_sample, explained
from coldframe.dataloaders.reader import Reader
from coldframe.errors import ConfigError, DataError

RECORDS_PER_FILE = 256
"""With a stated `num_classes` the records only lend names, so a sample is enough."""


def scan_classes(reader: Reader | None, config: TaskConfig) -> dict[int, str] | None:
    """Names by id. A class whose records carry no name is called by its id."""
    stated = config.model.num_classes
    if reader is None:
        if stated is None:
            raise ConfigError(
                "task.train_data.input_path is not set. Give --config_file the data.yaml that "
                "`coldframe convert` wrote, or set input_path to records or a dataset folder."
            )
        return None
    if names := getattr(reader.decoder, "class_names", None):
        return dict(names)
    if stated is not None:
        found = _scan(reader, reader.source.sample(FILES_CHECKED, RECORDS_PER_FILE))
        named = any(name != str(id) for id, name in found.items())
        return {id: found.get(id, str(id)) for id in range(stated)} if named else None
    log.info("No label map is set, so the classes are read from the records.")
    if found := _scan(reader, None):
        return found
    check_sample(reader)
    raise DataError(
        f"{reader.source.parts[0].path}: no record has a label, so there is no class to learn."
    )


def _scan(reader: Reader, records: object) -> dict[int, str]:
    found: dict[int, str] = {}
    examples = reader.examples(records)
    wanted = [k for k in ("groundtruth_classes", "groundtruth_names") if k in examples.element_spec]
    with explained(reader):
        for example in examples.map(lambda e: {k: e[k] for k in wanted}).as_numpy_iterator():
            ids = example.get("groundtruth_classes", ())
            names = example.get("groundtruth_names", ())
            for index, id in enumerate(map(int, ids)):
                if len(names) == len(ids) and names[index]:
                    found[id] = names[index].decode(errors="replace")
                found.setdefault(id, str(id))
    return found
