"""Where a YOLO dataset keeps its class names and images: in data.yaml, obj.data or by custom."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coldframe.datasets.annotations import LabelledImage
from coldframe.datasets.image_search import image_roots, images_under, locate
from coldframe.datasets.notes import some_of
from coldframe.datasets.source import Source
from coldframe.datasets.splits import SPLITS, split_called, split_lists, split_named, split_worded
from coldframe.errors import DataError
from coldframe.records.documents import parse_yaml, shown
from coldframe.records.label_entries import distinct, whole_number
from coldframe.records.label_map import read_label_map
from coldframe.records.label_tables import document_entries
from coldframe.records.yaml_reader import MAX_YAML_BYTES

ROW = re.compile(r"^[ \t]*+\d[\d.eE+]*([ \t]+[\d.,eE+-]+){4}", re.MULTILINE)
NAMES_FILES = ("classes.txt", "labels.txt", "names.txt")
_NAMES_SUFFIXES = (".names", ".labels")


@dataclass(frozen=True)
class Layout:
    names: dict[int, str]
    """Empty where the source names no classes."""
    images: list[tuple[Path, str | None]]
    """Each image and its split."""
    roots: list[Path]
    """The folders that hold the label files."""
    config: Path | None = None
    settings: dict[str, Any] = field(default_factory=dict)


def is_config(source: Source, path: Path) -> bool:
    if path.suffix.lower() not in (".yaml", ".yml", ".data"):
        return False
    head = source.head(path).replace("\r", "\n")
    return bool(re.search(r"""(^|[{,])[ \t]*["']?(names|nc)["']?[ \t]*[:=]""", head, re.M))


def read_layout(source: Source, configs: list[Path]) -> Layout:
    if len(configs) > 1:
        raise DataError(
            f"{source.path}: holds several YOLO configs: {some_of(configs)}. Convert one of them."
        )
    if not configs:
        return Layout(_names_nearby(source), _images_by_custom(source), [source.folder])
    [config] = configs
    settings = _settings(source, config)
    names = _names(source, config, settings)
    images: list[tuple[Path, str | None]] = []
    roots = [source.folder]
    # A section such as "evaluation:" holds settings, and no path.
    keys = [key for key, value in settings.items() if key in SPLITS or not isinstance(value, dict)]
    for split, key in split_lists(keys):
        entries = settings[key] or []
        for entry in entries if isinstance(entries, list) else [entries]:
            path = _resolve(source, config, settings, entry)
            if path is None and split != "train":
                # Roboflow and Darknet name all their splits, whichever of them exist.
                source.notes.add(f"The {key} split, {shown(entry)}, does not exist.")
            elif path is None and not source.images:
                raise DataError(
                    f"{config}: {key} is {shown(entry)}, which does not exist. Mend the path, "
                    "or give the folder of the images with --images."
                )
            elif path:
                found = images_under(source, path) if path.is_dir() else _listed(source, path)
                images += [(image, split) for image in dict.fromkeys(found)]
                roots += _label_folders(path)
    if not any(split == "train" for _, split in images):
        images = _images_by_custom(source)
    return Layout(names, images, roots, config, settings)


def _settings(source: Source, config: Path) -> dict[str, Any]:
    text = source.read_text(config, MAX_YAML_BYTES)
    if config.suffix.lower() == ".data":
        pairs = (re.split(r"(?:^|\s)#", line)[0].partition("=") for line in text.split("\n"))
        settings = {key.strip(): value.strip().strip("\"'") for key, _, value in pairs}
        settings.pop("eval", None)  # It names a metric here, and not a split.
        return settings
    settings = parse_yaml(text, config)
    if not isinstance(settings, dict):
        raise DataError(f"{config}: is not a mapping. Write the keys train, val and names.")
    return {key: value for key, value in settings.items() if value not in ("", "null", "~", "None")}


def _names(source: Source, config: Path, settings: dict[str, Any]) -> dict[int, str]:
    listed = settings.get("names")
    if isinstance(listed, str):
        path = _resolve(source, config, settings, listed)
        if path is None:
            raise DataError(f"{config}: names is {shown(listed)}, which is no file. Mend the path.")
        names = read_label_map(path)
    elif listed:
        names = {e.id: str(e.name) for e in distinct(document_entries(listed, str(config)))}
    else:
        return _names_nearby(source)
    count = whole_number(settings.get("nc", settings.get("classes")))
    if count is not None and count != len(names):
        raise DataError(
            f"{config}: says that there are {count} classes, but names {len(names)}. A missing "
            "name would shift the others, so mend the one that is wrong."
        )
    return names


def _names_nearby(source: Source) -> dict[int, str]:
    listed = source.files_under(source.folder)
    paths = [p for p in listed if p.name.lower() in NAMES_FILES or p.suffix in _NAMES_SUFFIXES]
    beside = [source.folder.parent / name for name in ("classes.txt", "obj.names")]
    paths = paths or [path for path in beside if source.has(path)]
    maps = [read_label_map(path) for path in paths]
    if any(names != maps[0] for names in maps):
        raise DataError(f"{source.path}: {some_of(paths)} name different classes. Keep one.")
    return maps[0] if maps else {}


def _resolve(source: Source, config: Path, settings: dict[str, Any], entry: Any) -> Path | None:
    """Paths are written from wherever training ran, so leading folders are dropped in turn."""
    root = settings.get("path", "")
    if not isinstance(entry, str) or not isinstance(root, str):
        raise DataError(f"{config}: a path is a list or a mapping. Write it as text.")
    entry, root = entry.replace("\\", "/"), root.replace("\\", "/")
    bases = [config.parent / root, config.parent, *filter(None, [source.images])]
    parts = [part for part in entry.split("/") if part not in ("", ".", "..")]
    tails = ["/".join(parts[first:]) for first in range(len(parts))]
    tails = [tail for tail in tails if split_worded(tail) == split_worded(entry)]
    # The config's own folder comes first: a copied dataset's config still names the original.
    own = [config.parent / tails[0]] if tails and os.path.isabs(root) else []
    inside = [base / tail for tail in tails[:1] for base in bases]
    shortened = [base / tail for tail in tails[1:] for base in bases]
    as_written = [base / entry for base in bases]
    for candidate in [*own, *inside, *as_written, *shortened]:
        path = Path(os.path.normpath(candidate))
        if os.path.isdir(path) or source.has(path):
            return path
    return None


def _label_folders(images: Path) -> list[Path]:
    """By custom, the last "images" in a path becomes "labels"."""
    mirrored = "/labels/".join(f"{images.as_posix()}/".rsplit("/images/", 1))
    folders = [images, Path(mirrored)] if images.is_dir() else [images.parent / "labels"]
    return [folder for folder in folders if folder.is_dir()]


def _listed(source: Source, path: Path) -> list[Path]:
    lines = filter(None, map(str.strip, source.read_text(path).split("\n")))
    split = split_named(path.stem)
    wanted = [LabelledImage([line], path, split=split) for line in lines if line[0] != "#"]
    locate(source, wanted)
    return [image.path for image in wanted if image.path]


def _images_by_custom(source: Source) -> list[tuple[Path, str | None]]:
    """Those in lists such as train.txt, or else all that there are."""
    paths = (path for path in source.files_under(source.folder) if path.parent == source.folder)
    texts = {path.stem: path for path in paths if path.suffix.lower() == ".txt"}
    # The labels of an image named Test.jpg are no list.
    texts = {n: p for n, p in texts.items() if split_called(n) and not ROW.search(source.head(p))}
    if lists := split_lists(texts):
        return [(image, split) for split, name in lists for image in _listed(source, texts[name])]
    for roots in image_roots(source):
        found = [(path, root) for root in roots for path in images_under(source, root)]
        if found:
            return [(path, split_named(path.parent.relative_to(root))) for path, root in found]
    raise DataError(f"{source.path}: has labels but no images. Give their folder with --images.")
