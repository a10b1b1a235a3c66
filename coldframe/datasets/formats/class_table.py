"""CSV that gives each image a class, a list of classes, or a 0 or 1 under each class."""

import re
from collections.abc import Iterator
from pathlib import Path

from coldframe.datasets import Dataset, Source, register_dataset_format
from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.class_records import class_dataset, label
from coldframe.datasets.image_search import image_roots, images_under
from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.class_columns import LISTS, ClassColumns, find_class_columns
from coldframe.datasets.parsing.class_fields import choice_note
from coldframe.datasets.parsing.csv_columns import plain, rows
from coldframe.datasets.splits import split_named, split_stated
from coldframe.errors import DataError
from coldframe.records.cells import as_written
from coldframe.records.label_entries import whole_number

_NOT_LABELS = re.compile("submission|prediction|label_?map|class_?(dict|names)", re.IGNORECASE)


def find(source: Source) -> list[Path]:
    paths = [p for p in source.files(".csv", ".tsv") if _columns(source, p)]
    if source.is_file:
        return paths
    has_images = any(images_under(source, root) for roots in image_roots(source) for root in roots)
    return [path for path in paths if has_images and not _NOT_LABELS.search(path.stem)]


def read(source: Source, paths: list[Path]) -> Dataset:
    source.note_unread("CSV files not read as classes of images", paths, ".csv", ".tsv")
    images: list[LabelledImage] = []
    is_multilabel = False
    for path in paths:
        columns = _columns(source, path)
        assert columns
        if len(columns.labels) > 1:
            chosen, *others = (columns.header[column] for column in columns.labels)
            source.notes.add(choice_note("column", chosen, others))
        found: dict[tuple[str, str | None], LabelledImage] = {}
        for line, cells in _body(source, path, columns):
            name = values.text(as_written(cells[columns.file]), f"{path}:{line}", "the file name")
            split = None if columns.split is None else split_stated(cells[columns.split])
            split = split or split_named(source.relative(path))
            image = found.setdefault((name, split), LabelledImage([name], path, split=split))
            image.boxes += [label(own, f":{line}") for own in _classes(cells, columns, path, line)]
        images += found.values()
        # Under flags, an image without any is an example of none.
        is_multilabel |= bool(columns.flags) and not all(image.boxes for image in found.values())
    return class_dataset(source, images, is_multilabel=is_multilabel)


def _columns(source: Source, path: Path) -> ClassColumns | None:
    head = source.head(path).replace("\r", "\n")
    return find_class_columns(head, path, is_wanted=source.task == "classes")


def _body(source: Source, path: Path, columns: ClassColumns) -> Iterator[tuple[int, list[str]]]:
    width, is_past = len(columns.header), not columns.header_line
    for line, cells in rows(source.read_text(path), columns.delimiter, path):
        if cells == columns.header:
            is_past = True
        elif is_past and any(cells[width:]):
            raise DataError(
                f"{path}:{line}: does not fit the {width} columns. Quote values that hold "
                f'"{columns.delimiter}", or part several classes with "|".'
            )
        elif is_past:
            yield line, cells + [""] * (width - len(cells))


def _classes(cells: list[str], columns: ClassColumns, path: Path, line: int) -> list[str]:
    where = f"{path}:{line}"
    if columns.flags:
        flags = {column: as_written(columns.header[column]) for column in columns.flags}
        return [name for column, name in flags.items() if values.flag(cells[column], where, name)]
    cell, header = as_written(cells[columns.labels[0]]), plain(columns.header[columns.labels[0]])
    # Under a singular header, "golden retriever" and "crane, bird" are one class each.
    marks = "[|;]"
    if header in LISTS:
        cell = re.sub(r"^\[|\]$|['\"]", "", cell) if cell.startswith("[") else cell
        marks = "[|;,]" if header != "tags" or re.search("[|;,]", cell) else " "
    names = [values.text(n, where, "the class") for n in re.split(marks, cell) if n.strip()]
    return [name.removesuffix(".0") if whole_number(name) is not None else name for name in names]


register_dataset_format("class_table", find, read, priority=-90, task="classes")
