"""From a source to a folder of records: choose the format, read, split and write."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from coldframe import files
from coldframe.datasets import output
from coldframe.datasets.dataset import Dataset
from coldframe.datasets.earlier import last_conversion, remember
from coldframe.datasets.joining import combined_dataset, label_kind, source_name
from coldframe.datasets.notes import Notes, some_of
from coldframe.datasets.parsing.foreign import foreign_error
from coldframe.datasets.registry import DEMO_PREFIX, dataset_formats, demo_datasets, find_formats
from coldframe.datasets.source import Source
from coldframe.datasets.splitting import write_splits
from coldframe.datasets.tfrecord import holds_records
from coldframe.errors import DataError
from coldframe.records import kinds


def convert(
    source: files.PathLike | Sequence[files.PathLike],
    out: files.PathLike,
    *,
    images: files.PathLike | None = None,
    format: str | None = None,
    overwrite: bool = False,
    skip_bad_images: bool = False,
    individuals: str | None = None,
    task: str | None = None,
    ignore: Sequence[str | int] | None = None,
    rename: Mapping[str, str] | Sequence[str] = (),
    drop: Sequence[str] = (),
) -> output.Summary:
    """Writes records, a label map, data.yaml and summary.json into the folder `out`.

    `source` is an annotation file, a dataset folder, a list of those, or "demo:NAME". `rename`
    gives new names by old ones. The other options are those of `coldframe convert`.
    """
    if individuals not in (None, "separate", "joined"):
        raise DataError(f'--individuals is "{individuals}". Give separate or joined.')
    if task is not None and task not in kinds.COUNTED:
        raise DataError(f'--task is "{task}". Give one of {", ".join(kinds.COUNTED)}.')
    folder = _local(out).resolve()
    output.check_destination(folder, overwrite=overwrite)
    names = [os.fspath(s) for s in ([source] if isinstance(source, str | os.PathLike) else source)]
    rename = [rename] if isinstance(rename, str) else rename
    drop = [drop] if isinstance(drop, str) else drop
    for name in (name for name in names if name.startswith(DEMO_PREFIX)):
        if images or format or task or ignore or rename or drop or len(names) > 1:
            raise DataError(
                f"{name}: is generated, so it takes neither --images nor any other choice."
            )
        dataset = demo_datasets.get(name.removeprefix(DEMO_PREFIX))()
        return write_dataset(dataset, folder, name, Notes(), overwrite=overwrite)
    pictures = _local(images) if images else None
    if pictures and not pictures.is_dir():
        raise DataError(f"{images}: is not a folder. Give --images the folder of the images.")
    paths = [Path(os.path.abspath(_local(name))) for name in names]
    if not paths or len(set(paths)) < len(paths):
        raise DataError(f"The sources are {some_of(names) or 'none'}. Name each source once.")
    opened = functools.partial(
        Source,
        images=pictures,
        skip_bad_images=skip_bad_images,
        individuals=individuals,
        ignore=None if ignore is None else list(map(str, ignore)),
    )
    formats, datasets, notes = _read_all(paths, opened, format, task)
    for flag, value, own in (
        ("individuals", individuals, "deeplabcut"),
        ("ignore", ignore, "mask_images"),
    ):
        if value is not None and own not in formats:
            raise DataError(
                f"{names[0]}: is read as {formats[0]}, which takes no --{flag}. Drop it."
            )
    dataset = combined_dataset(datasets, rename, list(drop), notes)
    earlier = [folder, *(last for path in paths for last in last_conversion(path))]
    format = ", ".join(dict.fromkeys(formats))
    summary = write_dataset(
        dataset, folder, format, notes, overwrite=overwrite, task=task, earlier=earlier
    )
    if len(paths) == 1:
        remember(paths[0], folder)
    return summary


def _read_all(
    paths: Sequence[Path], opened: Callable[..., Source], format: str | None, task: str | None
) -> tuple[list[str], list[Dataset], Notes]:
    sources = [opened(path, task=task) for path in paths]
    formats, datasets = zip(*(read_dataset(source, format) for source in sources), strict=True)
    if not task and set(map(label_kind, datasets)) == {"boxes", "masks"}:
        return _read_all(paths, opened, format, "boxes")
    notes, origins = Notes(), list(map(str, paths))
    for source in sources:
        notes.update(source.notes, f"{source_name(str(source.path), origins)}: " * (len(paths) > 1))
    return list(formats), list(datasets), notes


def read_dataset(source: Source, format: str | None = None) -> tuple[str, Dataset]:
    """The name of the format, detected unless it is given, and what it read."""
    if not source.path.exists():
        raise DataError(f"{source.path}: does not exist. Give an annotation file or a folder.")
    if output.is_converted(source.folder):
        raise DataError(
            f"{source.path}: is converted already. "
            f"Train with --config_file={source.folder / output.CONFIG}."
        )
    found = {format: dataset_formats.get(format).find(source)} if format else find_formats(source)
    if not any(found.values()):
        raise _nothing_found(source, format)
    chosen, *others = found
    wants_objects = not format and source.task not in (None, "keypoints")
    if wants_objects and (plainer := dataset_formats.get(chosen).boxes_as):
        return read_dataset(source, plainer)
    for other in others:
        if unread := [path for path in found[other] if path not in found[chosen]]:
            source.notes.add(
                f"Read as {chosen}. The source also holds {other} annotations, such as "
                f"{source.relative(unread[0])}; `convert --format={other}` reads those instead."
            )
    dataset = dataset_formats.get(chosen).read(source, found[chosen])
    if not dataset.items:
        raise DataError(f"{source.path}: lists nothing to convert. Export it again.")
    return chosen, dataclasses.replace(dataset, origin=str(source.path))


def write_dataset(
    dataset: Dataset,
    out: Path,
    format: str,
    notes: Notes,
    *,
    overwrite: bool = False,
    hold_out: bool = True,
    task: str | None = None,
    earlier: Sequence[Path] = (),
) -> output.Summary:
    """It refuses a dataset that does not give the kind of label that `task` names."""
    with output.staged(out, overwrite=overwrite) as folder:
        totals, notes = write_splits(dataset, folder, notes, hold_out, earlier)
        for split in ("train", "val"):
            if split in totals and not totals[split].examples:
                raise DataError(
                    f"Nothing is left of the {split} split of {dataset.origin}. {' '.join(notes)}"
                )
        if task and kinds.COUNTED[task] not in totals["train"].counts:
            raise wrong_kind(dataset.origin, totals["train"].counts, task)
        if totals["train"].counts.get("objects") == 0:
            raise DataError(
                f"The train split of {dataset.origin} has no object to learn from. Check that its "
                f"labels are there, and are named as its images are. {' '.join(notes)}"
            )
        summary = output.Summary(
            format_version=output.FORMAT_VERSION,
            format=format,
            splits={split: dict(total.counts) for split, total in totals.items()},
            classes=[dataset.classes[id] for id in sorted(dataset.classes)],
            notes=list(notes),
        )
        if "masks" in summary["splits"]["train"]:
            summary["masks"] = {s: own.pop("masks") for s, own in summary["splits"].items()}
        examples = {split: total.examples for split, total in totals.items()}
        output.write_descriptions(folder, dataset, examples, summary)
    return summary


def wrong_kind(source: str, counts: Mapping[str, int], wanted: str) -> DataError:
    kind = kinds.kind_of(counts)
    held = f"{kinds.MEANINGS[kind]}, not" if kind else "no"
    is_poorer = kind in ("boxes", "masks") and wanted != "keypoints"
    again = f" If its source has them, convert that again with --task={wanted}." * is_poorer
    return DataError(
        f"{source}: holds {held} {kinds.MEANINGS[wanted]}.{again} With neither a task nor a "
        "recipe named, `coldframe train --data` picks a recipe that suits it."
    )


def _local(path: files.PathLike) -> Path:
    if files.is_remote(path):
        raise DataError(
            f"{path}: convert reads and writes local files only. Convert on a disk, then copy "
            "the output folder to the bucket: its data.yaml works from any place."
        )
    return Path(os.path.expanduser(path))


def _nothing_found(source: Source, format: str | None) -> DataError:
    if source.is_file and source.path.stat().st_size == 0:
        return DataError(f"{source.path}: is empty. Export it again.")
    if holds_records(source.path):
        return DataError(f"{source.path}: holds records already. Give it as input_path instead.")
    if source.path.suffix.lower() in (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"):
        return DataError(f"{source.path}: is an archive. Unpack it, and convert the folder.")
    if foreign := foreign_error(source):
        return foreign
    if format:
        return DataError(
            f"{source.path}: holds no {format} annotations. Leave out --format to detect another."
        )
    return DataError(
        f"{source.path}: holds no annotations in a known format "
        f"({', '.join(dataset_formats.names())}). Name the annotation file itself, and the "
        "folder of the images with --images."
    )
