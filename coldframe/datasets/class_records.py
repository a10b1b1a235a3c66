"""Images that are labelled as a whole, with one class or several."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from coldframe.datasets.annotations import Box, LabelledImage
from coldframe.datasets.box_records import OWN_CLASSES, BoxItem, image_features, one_image
from coldframe.datasets.class_ids import class_ids
from coldframe.datasets.dataset import Dataset, Encoded
from coldframe.datasets.images import StoredImage
from coldframe.datasets.located import located_images
from coldframe.datasets.notes import Notes
from coldframe.datasets.source import Source
from coldframe.datasets.tfrecord import example, ints, strings
from coldframe.errors import DataError
from coldframe.records import keys
from coldframe.records.label_entries import whole_number


def label(name: str, place: str = "") -> Box:
    """A class of a whole image, in the form that `LabelledImage.boxes` takes."""
    return Box(name, (0, 0, 1, 1), place)


def class_dataset(
    source: Source,
    images: Sequence[LabelledImage],
    categories: Iterable[tuple[int | None, str]] = (),
    *,
    is_multilabel: bool = False,
) -> Dataset:
    """An image's classes are the names of its boxes. Several on any image make it multi-label."""
    names = sorted({box.name for image in images for box in image.boxes})
    several = [image for image in images if len(_names(image)) > 1]
    is_multilabel = is_multilabel or bool(several)
    if len(names) < 2 - is_multilabel:
        found = f'only the class "{names[0]}"' if names else "no class"
        raise DataError(f"{source.path}: has {found}. A classifier needs two or more.")
    for image in several:
        source.notes.count("Images with several classes, so all may have any", image.names[0])
    if not is_multilabel:
        for image in images:
            if not image.boxes:
                source.notes.count("Images left out for having no class", image.names[0])
        images = [image for image in images if image.boxes]
    numbers = [whole_number(name) for name in names]
    own = zip(range(len(names)) if None in numbers else numbers, names, strict=True)
    ids = class_ids(list(categories) or own, names, source.notes)
    items = [ClassItem(*located, ids, source) for located in located_images(source, images)]
    return Dataset(items, {id: name for name, id in ids.items()}, class_task(is_multilabel))


def class_task(is_multilabel: bool) -> dict[str, Any]:
    flag = {"is_multilabel": is_multilabel}
    return OWN_CLASSES | {"train_data": flag, "validation_data": dict(flag)}


class ClassItem(BoxItem):
    def encode(self, notes: Notes) -> Encoded:
        if (image := self.load_image(notes)) is None:
            return Encoded([], {"images": 0, "labels": 0})
        return class_record(image, self.name, self.source_id, _names(self.labels), self.class_ids)


def class_record(
    image: StoredImage, name: str, source_id: str, names: Sequence[str], ids: Mapping[str, int]
) -> Encoded:
    features = image_features(image, name, source_id) | {
        keys.IMAGE_CLASS_ID: ints(ids[own] for own in names),
        keys.IMAGE_CLASS_NAME: strings(names),
    }
    return one_image(example(features), {"labels": len(names)}, name, image)


def _names(image: LabelledImage) -> list[str]:
    return list(dict.fromkeys(box.name for box in image.boxes))
