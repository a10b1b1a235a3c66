"""Reads a COCO results file, and pairs its images and classes with those of the truth."""

import functools
import json
from collections import Counter
from typing import Any

from coldframe.errors import DataError, plural
from coldframe.evaluation.box_scores import Detections
from coldframe.evaluation.coco_json import Entry, Id, Truth, columns, entries, read_json
from coldframe.evaluation.pairing import ImagePairing, are_matched_by_name, class_named
from coldframe.records import masks

Category = tuple[Id | None, str]
"""A result's category: its id, and its name or ""."""


def have_masks(content: Any) -> bool:
    """Whether each entry of a results file has one."""
    listed = content if isinstance(content, list) else []
    return bool(listed) and all(isinstance(e, dict) and e.get("segmentation") for e in listed)


def read_results(
    path: str, truth: Truth, content: Any = None
) -> tuple[dict[Id, Detections], list[str]]:
    """The detections of every image of `truth`, and notes on how they were paired with it.

    `content` is the file's, if it has been read. Masks are read if `truth` has any.
    """
    content = read_json(path) if content is None else content
    if not isinstance(content, list):
        raise DataError(
            f"{path}: is not a COCO results file, which is a list of objects with "
            '"image_id", "category_id", "bbox" and "score".'
        )
    images, notes = _result_images(content, path, truth)
    categories = Counter(_category(entry) for entry in entries(content, path, "results"))
    classes, class_notes = _result_classes(categories, truth)
    reads_masks = any(objects.masks is not None for objects in truth.objects.values())
    rows: dict[Id, list[tuple[Any, ...]]] = {image: [] for image in truth.objects}
    for entry, image in zip(entries(content, path, "results"), images, strict=True):
        category, mask = classes[_category(entry)], None
        if reads_masks or not entry.values.get("bbox"):
            mask = entry.values.get("segmentation") and entry.mask(truth.mask_size(image))
        box = masks.box_of(mask) if mask and not entry.values.get("bbox") else entry.box()
        score = entry.number("score")
        if category is not None:
            rows[image].append((box, category, score, mask))
    types = (int, float, object) if reads_masks else (int, float)
    found = {image: Detections(*columns(each, *types)) for image, each in rows.items()}
    return found, [f"{path}: {note}" for note in notes + class_notes]


def _result_images(content: list[Any], path: str, truth: Truth) -> tuple[list[Id], list[str]]:
    """The image of each entry, and notes."""
    pairing, images = ImagePairing(truth), []
    find = functools.cache(pairing.find)
    claimed: dict[Id, str] = {}
    named = [e.id_and_name("image_id", "file_name") for e in entries(content, path, "results")]
    numbered = pairing.numbered_files({id for id, name in named if id is not None and not name})
    for entry, (id, file_name) in zip(entries(content, path, "results"), named, strict=True):
        file_name = file_name or ("" if id is None else numbered.get(id, ""))
        if (image := find(id, file_name)) is None:
            raise entry.fault(
                f"the image {json.dumps(file_name or id)} is not in {truth.path}. "
                "Check that both files are of the same split."
            )
        if file_name and claimed.setdefault(image, file_name) != file_name:
            raise entry.fault(
                f'"{file_name}" and "{claimed[image]}" both match the image {json.dumps(image)} '
                f"of {truth.path}. Keep the results of one, or spell the names as that file does."
            )
        images.append(image)
    return images, pairing.renumbered_notes() + pairing.renamed_notes()


def _result_classes(
    categories: Counter[Category], truth: Truth
) -> tuple[dict[Category, int | None], list[str]]:
    """The class in `truth` of each category of the results, or None; and notes."""
    by_id = {key: None if key[0] is None else truth.classes.get(key[0]) for key in categories}
    known = set(truth.names.values())
    named = [key for key in by_id if key[1]]
    named = named if are_matched_by_name(truth, named) else []
    # A model gives the id of a class that it has no name for.
    named = [(id, name) for id, name in named if name != str(id) or name in known]
    by_name = {key: class_named(truth, key[1], by_id[key]) for key in named}
    # As with images, an id in text that the file lacks is often the name.
    unnamed = [(id, name) for id, name in by_id if not name and id not in truth.classes]
    by_id |= {key: class_named(truth, key[0], None) for key in unnamed if isinstance(key[0], str)}
    classes, notes = by_id | by_name, []
    if named and set(by_name.values()) == {None}:
        classes = by_id
        notes.append(
            f'no category name, such as "{named[0][1]}", is in {truth.path}, so categories were '
            "matched by id. Check that both files number them alike."
        )
    elif moved := [k for k in named if k[0] is not None and by_name[k] not in (None, by_id[k])]:
        theirs = {key: id for id, key in truth.classes.items()}
        notes.append(
            f"matched categories by name, because the ids differ from those of {truth.path}: "
            + ", ".join(f'"{k[1]}" is {k[0]} and {theirs[by_name[k] or 0]}' for k in moved[:3])
            + (f", and {len(moved) - 3:,} more." if moved[3:] else ".")
        )
    if unknown := [key for key, found in classes.items() if found is None]:
        count, (id, name) = sum(categories[key] for key in unknown), unknown[0]
        name = "" if name == str(id) else name
        notes.append(
            f"left out {plural(count, 'detection')} of categories that are not in {truth.path}, "
            f"such as {json.dumps(name or id, ensure_ascii=False)}. Check that both use the same "
            f"{'names' if name else 'ids'}."
        )
    return classes, notes


def _category(entry: Entry) -> Category:
    return entry.id_and_name("category_id", "category_name")
