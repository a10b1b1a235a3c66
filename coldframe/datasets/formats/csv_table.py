"""CSV with one box a row, read by its header. Open Images is one such layout."""

from collections.abc import Iterator
from pathlib import Path

from coldframe.datasets import csv_columns, values
from coldframe.datasets.annotations import Box, LabelledImage, around
from coldframe.datasets.box_dataset import box_dataset
from coldframe.datasets.csv_columns import Columns, find_columns, plain, rows
from coldframe.datasets.dataset import Dataset
from coldframe.datasets.registry import register_dataset_format
from coldframe.datasets.source import Source
from coldframe.datasets.splits import split_named
from coldframe.errors import DataError
from coldframe.records.documents import shown
from coldframe.records.label_entries import whole_number

_SUFFIXES = (".csv", ".tsv")
_HEAD = 2**16

_Cells = dict[str, str]
"""A row's cells by their meaning."""


def find(source: Source) -> list[Path]:
    paths = source.files(*_SUFFIXES)
    if source.is_file and paths:
        return paths
    paths = source.files(".txt") if source.is_file else paths
    return [path for path in paths if find_columns(source.head(path).replace("\r", "\n"), path)]


def read(source: Source, paths: list[Path]) -> Dataset:
    for path in sorted(set(source.files(*_SUFFIXES)).difference(paths)):
        source.notes.count("CSV files not read as boxes", source.relative(path))
    images = [image for path in paths for image in _images(source, path)]
    ids = {name: whole_number(name) for name in {b.name for image in images for b in image.boxes}}
    # A column of numbers holds ids, which results should go out under.
    categories = [] if None in ids.values() else [(id, name) for name, id in ids.items()]
    return box_dataset(source, images, categories)


def _images(source: Source, path: Path) -> list[LabelledImage]:
    text = source.read_text(path)
    columns = _columns(source, text, path)
    decimal_commas = any(
        values.has_decimal_comma(cells[meaning])
        for _, cells in _body(text, columns, path)
        for meaning in columns.box
    )
    is_open_images = {"imageid", "labelname", "isgroupof"} <= set(map(plain, columns.header))
    file_split = split_named(source.relative(path))
    images: dict[tuple[str, str], LabelledImage] = {}
    for line, cells in _body(text, columns, path):
        where = f"{path}:{line}"
        key = (values.text(cells["file"], where, "the file name"), cells.get("split", ""))
        if key not in images:
            split = split_named(key[1]) or file_split
            size = values.declared_size(cells.get("image_width"), cells.get("image_height"))
            images[key] = LabelledImage([key[0]], path, [], split, size, is_open_images)
        if cells["class"] or any(cells[meaning] for meaning in columns.box):
            images[key].boxes.append(_box(cells, columns, path, line, decimal_commas))
    return list(images.values())


def _columns(source: Source, text: str, path: Path) -> Columns:
    columns = find_columns(text[:_HEAD], path)
    if columns is None:
        first_line = text[:_HEAD].strip().partition("\n")[0]
        raise DataError(
            f"{path}:1: no header names the file, the class and the box; the file starts with "
            f"{shown(first_line)}. Name the columns filename, class, xmin, ymin, xmax and ymax."
        )
    header = [plain(cell) for cell in columns.header]
    for column in columns.index.values():
        if header and header.count(header[column]) > 1:
            raise DataError(
                f"{path}:{columns.header_line}: two columns are named "
                f"{shown(columns.header[column])}. Rename or remove one."
            )
    if not header:
        source.notes.add("A CSV without a header was read as file, xmin, ymin, xmax, ymax, class.")
    if columns.box == csv_columns.UNSTATED:
        source.notes.add(
            "x and y were read as a box's top left corner. If they are its centre, name the "
            "columns x_center and y_center."
        )
    return columns


def _body(text: str, columns: Columns, path: Path) -> Iterator[tuple[int, _Cells]]:
    width = len(columns.header) or len(columns.index)
    for line, cells in rows(text, columns.delimiter, path):
        cells += [""] * (width - len(cells))
        by_meaning = {meaning: cells[column] for meaning, column in columns.index.items()}
        is_comment = cells[0].startswith("#") and not all(by_meaning[m] for m in columns.box)
        # Joined files repeat the header.
        if line <= columns.header_line or cells == columns.header or is_comment:
            continue
        if any(cells[width:]) or "\n" in "".join(by_meaning.values()):
            raise DataError(
                f"{path}:{line}: does not fit the {width} columns. Close any open quote, and "
                f'quote values that hold "{columns.delimiter}".'
            )
        yield line, by_meaning


def _box(cells: _Cells, columns: Columns, path: Path, line: int, decimal_commas: bool) -> Box:
    where = f"{path}:{line}"
    a, b, c, d = (
        values.number(cells[meaning], where, meaning, decimal_commas=decimal_commas)
        for meaning in columns.box
    )
    if columns.box == csv_columns.CORNERS:
        corners = (a, b, c, d)
    elif columns.box == csv_columns.CENTRED:
        corners = around(a, b, c, d)
    else:
        corners = (a, b, a + c, b + d)
    name = values.text(cells["class"], where, "the class")
    # A dataframe writes the id 3 as 3.0 once any cell of the column is empty.
    name = name.removesuffix(".0") if whole_number(name) is not None else name
    is_crowd = values.flag(cells.get("crowd"), where, "the crowd flag")
    difficult = values.flag(cells.get("difficult"), where, "difficult")
    return Box(name, corners, f":{line}", is_crowd, difficult)


register_dataset_format("csv", find, read, priority=-40)
