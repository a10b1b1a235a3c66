"""DeepLabCut's labels: one CSV, or a project with a CSV for each video."""

import itertools
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coldframe.configs.skeleton import Skeleton
from coldframe.datasets import Dataset, Source, register_dataset_format
from coldframe.datasets.annotations import Box, LabelledImage
from coldframe.datasets.keypoints.dataset import WHOLE_FRAME, keypoint_dataset
from coldframe.datasets.keypoints.individuals import Part, animals_of, are_separate, separated
from coldframe.datasets.keypoints.skeletons import completed
from coldframe.datasets.parsing import values
from coldframe.datasets.parsing.csv_columns import Row, rows
from coldframe.datasets.splits import split_named
from coldframe.errors import DataError, did_you_mean
from coldframe.records.documents import parse_yaml

CATEGORY = "animal"
_HEADER = re.compile(r'\s*"?scorer"?([,;\t]).*?[\r\n]"?bodyparts"?\1', re.DOTALL)
_MISSING = ("", "nan", "na", "n/a")
# A project copies its labels here when it trains.
_COPIES = "training-datasets"


class _Table(NamedTuple):
    path: Path
    columns: dict[Part, dict[str, int]]
    """Where each part's x and y are."""
    body: list[Row]
    decimal_commas: bool


def find(source: Source) -> list[Path]:
    paths = [path for path in source.files(".csv") if _HEADER.match(source.head(path))]
    if source.is_file:
        return paths
    paths = [path for path in paths if _COPIES not in path.relative_to(source.folder).parts]
    # Beside the labels lie a model's own guesses, in the same form.
    return [path for path in paths if path.name.startswith("CollectedData")] or paths


def read(source: Source, paths: list[Path]) -> Dataset:
    source.note_unread("CSV files not read as DeepLabCut labels", paths, ".csv")
    for path in source.files(".h5"):
        if path.name.startswith("CollectedData") and not source.has(path.with_suffix(".csv")):
            source.note("Labels left out for having no CSV", path)
    tables = [_table(source, path) for path in paths]
    parts = list(dict.fromkeys(part for table in tables for part in table.columns))
    is_separate, images = are_separate(source, parts), []
    for table in tables:
        if len(table.columns) < len(parts):
            source.note("Files that lack some parts, which count as unlabelled there", table.path)
        images += [_image(source, table, parts, row) for row in table.body]
    if is_separate:
        images, names = separated(source, images, parts)
        parts = [("", name) for name in names]
    return keypoint_dataset(source, images, _skeleton(source, parts, paths[0]))


def _table(source: Source, path: Path) -> _Table:
    text = source.read_text(path)
    found = _HEADER.match(text)
    lines = list(rows(text, found[1] if found else ",", path))
    titles = ("scorer", "individuals", "bodyparts", "coords")
    header = {row[0]: row for _, row in itertools.takewhile(lambda r: r[1][0] in titles, lines)}
    if "coords" not in header or "bodyparts" not in header:
        raise DataError(
            f'{path}: needs a "bodyparts" and a "coords" row at its top. Export it again.'
        )
    where = f"{path}:{lines[len(header) - 1][0]}"
    if "likelihood" in header["coords"]:
        raise DataError(
            f"{where}: has likelihoods, so it holds predictions. Give CollectedData*.csv."
        )
    columns: dict[Part, dict[str, int]] = {}
    labels = (header.get("individuals", []), header["bodyparts"], header["coords"])
    for index, (who, name, axis) in enumerate(itertools.zip_longest(*labels, fillvalue="")):
        if index and (name or axis):
            part = who, values.text(name, where, f"the body part of column {index + 1}")
            if columns.setdefault(part, {}).setdefault(axis, index) != index:
                raise DataError(f'{where}: "{name}" has two {axis} columns. Rename or remove one.')
    for (_, name), axes in columns.items():
        if set(axes) != {"x", "y"}:
            raise DataError(f'{where}: "{name}" has the columns {list(axes)}. It needs x and y.')
    if not columns:
        raise DataError(f"{where}: names no body part. Export the labels again.")
    body, width = lines[len(header) :], 1 + max(max(axes.values()) for axes in columns.values())
    for line, cells in body:
        if len(cells) < width or any(cells[width:]):
            raise DataError(f"{path}:{line}: has {len(cells)} cells, but the header has {width}.")
    commas = any(values.has_decimal_comma(cell) for _, cells in body for cell in cells)
    return _Table(path, columns, body, commas)


def _image(source: Source, table: _Table, parts: list[Part], row: Row) -> LabelledImage:
    line, cells = row
    # Newer versions spread the path over three columns.
    first = min(min(axes.values()) for axes in table.columns.values())
    written = "/".join(filter(None, cells[:first])).replace("\\", "/")
    name = values.text(written, f"{table.path}:{line}", "the image's path")
    points = np.array([_point(table, part, line, cells) for part in parts])
    box = Box(CATEGORY, WHOLE_FRAME, f":{line}", keypoints=points)
    image = LabelledImage([name], table.path, [box], split_named(table.path.name), None, True)
    # Every video has an img001.png, so the one beside the labels comes before any search.
    folder, _, file = name.rpartition("/")
    beside = table.path.with_name(file or table.path.name)
    if not source.images and folder.endswith(table.path.parent.name) and source.has(beside):
        image.path = beside
    return image


def _point(table: _Table, part: Part, line: int, cells: list[str]) -> list[float]:
    written = {axis: cells[index] for axis, index in table.columns.get(part, {}).items()}
    if all(cell.lower() in _MISSING for cell in written.values()):
        return [0.0, 0.0, 0.0]
    where, commas = f"{table.path}:{line}", table.decimal_commas
    x, y = (
        values.number(written[a], where, f"{a} of {part[1]}", decimal_commas=commas) for a in "xy"
    )
    return [x, y, 2.0]


def _skeleton(source: Source, parts: list[Part], first_file: Path) -> Skeleton:
    is_joined = len(animals_of(parts)) > 1
    names = {(who, name): f"{who}_{name}" if is_joined else name for who, name in parts}
    config, links = _project_edges(source, first_file)
    known = [name for _, name in parts]
    for name in sorted({name for link in links for name in link}.difference(known)):
        source.notes.add(
            f'Left out the edges of "{name}" in {config}: no part has that name.'
            + did_you_mean(name, known)
        )
    edges = [
        [names[who, name] for name in link]
        for who in dict.fromkeys(who for who, _ in parts)
        for link in links
        if all((who, name) in names for name in link)
    ]
    skeleton = Skeleton(names=list(names.values()), edges=edges, category_name=CATEGORY)
    return completed(skeleton, first_file, source.notes)


def _project_edges(source: Source, labels: Path) -> tuple[Path | None, list[list[str]]]:
    """The `skeleton` of the project's config.yaml, which is at most two folders up."""
    for config in (folder / "config.yaml" for folder in labels.parents[:3]):
        document: Any = source.has(config) and parse_yaml(source.read_text(config), config)
        if isinstance(document, dict) and "bodyparts" in document:
            links = document.get("skeleton")
            links = links if isinstance(links, list) else []
            if not all(isinstance(k, list) and all(isinstance(n, str) for n in k) for k in links):
                raise DataError(f"{config}: skeleton must be a list of pairs of body parts.")
            return config, [[*map(str, pair)] for k in links for pair in itertools.pairwise(k)]
    return None, []


register_dataset_format("deeplabcut", find, read, priority=10, task="keypoints")
