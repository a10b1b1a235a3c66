"""Finds and reads what `coldframe predict` is given: files, folders, globs and records."""

import itertools
import os
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from coldframe import files
from coldframe.configs.loading.loader import checked_copy
from coldframe.dataloaders.checks import explained
from coldframe.dataloaders.faults import FAULT, Fault
from coldframe.dataloaders.reader import Reader
from coldframe.dataloaders.streams import as_graph
from coldframe.datasets.tfrecord import holds_records
from coldframe.engine import outputs
from coldframe.errors import DataError, UserError
from coldframe.evaluation.coco_json import parse_id
from coldframe.inference import sealed, video
from coldframe.inference.frames import Frame
from coldframe.tasks.serving import ServingInputs

if TYPE_CHECKING:
    from coldframe.inference.predictor import Predictor

_NUMBER = re.compile("([0-9]+)")


class InputFile(NamedTuple):
    path: str
    name: str
    """What results call it: its path within the folder that was given, or else its base name."""
    is_records: bool
    frame: Frame | None = None
    """Of an image that counts as a frame. A video file has its first."""

    @property
    def is_video(self) -> bool:
        return bool(self.frame and self.frame.video.is_file)


class ExampleGroup(NamedTuple):
    """One image, or one file of poses: the examples that share an id and a picture."""

    id: int | str
    name: str
    examples: list[ServingInputs]
    image: Any = None
    """The pixels, where the task takes an image."""
    frame: Frame | None = None

    @property
    def origin(self) -> dict[str, Any]:
        """What results say of it."""
        when = self.frame and {"frame": self.frame.number, "time": round(self.frame.time, 6)}
        return {"file_name": self.name} | (when or {})

    @property
    def is_in_video_file(self) -> bool:
        return bool(self.frame and self.frame.video.is_file)


def find_inputs(patterns: Iterable[str], suffixes: tuple[str, ...], out: str) -> list[InputFile]:
    """Every file once, with numbers in order. Folders are searched to any depth, through links.

    What an earlier `predict` wrote to `out` is left out.
    """
    found: dict[str, InputFile] = {}
    # A shell gives `frame*` as frame10, frame2. So only names that differ in numbers are sorted.
    for _, alike in itertools.groupby(patterns, lambda pattern: _NUMBER.split(pattern)[::2]):
        for pattern in sorted(map(os.path.expanduser, alike), key=_numeric_order):
            paths = sorted(files.glob(pattern), key=_numeric_order)
            matches = [file for path in paths for file in _within(path, suffixes, out)]
            if not matches:
                kinds = ", ".join(suffixes[:5])
                raise DataError(f"{pattern}: matches no records and no file such as {kinds}.")
            for file in matches:
                folder, name = os.path.split(file.path)
                found.setdefault(os.path.join(_real(folder), name), file)
    names = [file.name for file in found.values()]
    if len(set(names)) < len(names):  # Two folders hold the same name, so paths tell them apart.
        return [file._replace(name=file.path) for file in found.values()]
    return list(found.values())


def distinct_ids(items: Sequence[tuple[int | str, str]]) -> list[int | str]:
    """For each (id, name): the id if no other has it, or else the name, numbered if need be."""
    uses = Counter(id for id, _ in items)
    taken = {id for id, count in uses.items() if count == 1}
    repeats: Counter[str] = Counter()
    ids = []
    for id, name in items:
        if uses[id] > 1:
            while id in uses or parse_id(id) in taken:
                repeats[name] += 1
                id = name if repeats[name] == 1 else f"{name}#{repeats[name]}"
            taken.add(parse_id(id))
        ids.append(id)
    return ids


def read_items(
    predictor: "Predictor", inputs: Iterable[InputFile], on_fault: Callable[[str], None]
) -> Iterator[ExampleGroup]:
    """What cannot be read goes to `on_fault`, and the rest is still given."""
    for is_records, group in itertools.groupby(inputs, lambda file: file.is_records):
        if is_records:
            yield from record_items(predictor, [file.path for file in group], on_fault)
            continue
        for file in group:
            try:
                examples = list(predictor.serving.read(file.path))
            except UserError as error:
                on_fault(str(error))
            else:
                id, image = parse_id(os.path.splitext(file.name)[0]), _image_of(examples)
                yield ExampleGroup(id, file.name, examples, image, file.frame)


def record_items(
    predictor: "Predictor", paths: str | list[str], on_fault: Callable[[str], None]
) -> Iterator[ExampleGroup]:
    """Records are read as the run read its validation data, whatever classes they name."""
    data = checked_copy(predictor.task.config.validation_data)
    data.input_path, data.tfds_name, data.skip_faulty_records = paths, "", False
    if data.decoder.type == "label_map_decoder":
        data.decoder.type = "simple_decoder"
    task = predictor.task
    needs_names = task.uses_classes and data.decoder.type != "simple_decoder"
    decoder = task.build_decoder(data, task.classes if needs_names else None)
    label_free = decoder.without_labels()
    reader = Reader(data, label_free or decoder)
    load = as_graph(lambda e: label_free.load(e) if label_free else _load_unlabelled(reader, e))
    examples = reader.examples().map(load).prefetch(1)
    # A record's boxes are in one image, and make one item. Its frames make one each.
    shares_image = "box" in predictor.serving.spec
    rows = enumerate(examples.as_numpy_iterator())
    groups = itertools.groupby(
        rows, lambda r: (r[1]["file"], r[1]["record"]) if shares_image else r[0]
    )
    try:
        with explained(reader):
            for _, group in groups:
                example, *others = (example for _, example in group)
                if example[FAULT]:
                    on_fault(str(Fault.of(example)))
                    continue
                place = f"{os.path.basename(example['file'].decode())}-{example['record']}"
                id, name = (_text(example.get(key)) for key in ("source_id", "file_name"))
                given = [predictor.serving.from_record(each) for each in (example, *others)]
                yield ExampleGroup(
                    parse_id(id or place), name or id or place, given, _image_of(given)
                )
    except DataError as error:
        on_fault(str(error))


def _image_of(examples: list[ServingInputs]) -> Any:
    return examples[0].get("image") if examples else None


def _load_unlabelled(reader: Reader, example: dict[str, Any]) -> dict[str, Any]:
    """Faults in the labels do not matter here; one in the image is found again by decoding it."""
    return reader.decoder.load(example | {FAULT: ""} if "image" in example else example)


def _within(path: str, suffixes: tuple[str, ...], out: str) -> list[InputFile]:
    if not files.is_dir(path):
        return [InputFile(path, os.path.basename(path), _is_records(path, suffixes))]
    pending, seen, found = deque([path]), set(), []
    written = [_real(out), _real(os.path.join(out, "pictures"))] if out else []
    while pending:
        folder = pending.popleft()
        if (real := _real(folder)) in seen:
            continue
        seen.add(real)
        for child in files.glob(os.path.join(folder, "*")):
            if real in written and files.exists(os.path.join(child, sealed.SEAL)):
                continue
            if files.is_dir(child):  # Links wait, so that a folder keeps its own name if it can.
                (pending.append if os.path.islink(child) else pending.appendleft)(child)
                continue
            is_records = _is_records(child, suffixes)
            is_wanted = is_records or child.lower().endswith(suffixes)
            if is_wanted and not (real in written and _is_result(child)):
                found.append(InputFile(child, os.path.relpath(child, path), is_records))
    return sorted(found, key=lambda file: _numeric_order(file.name))


def _is_result(path: str) -> bool:
    kinds = {".png": outputs.is_png, ".jpg": outputs.is_picture, ".json": outputs.is_predictions}
    is_ours = (kinds | {".mp4": video.is_drawn}).get(os.path.splitext(path)[1])
    return is_ours is not None and files.exists(path) and is_ours(path)


def _real(folder: str) -> str:
    return folder.rstrip("/") if files.is_remote(folder) else os.path.realpath(folder)


def _numeric_order(path: str) -> tuple[list[list[Any]], str]:
    """A key that puts frame2 before frame10."""
    parts = map(_NUMBER.split, path.split("/"))
    return [[int(t) if at % 2 else t for at, t in enumerate(part)] for part in parts], path


def _is_records(path: str, suffixes: tuple[str, ...]) -> bool:
    if path.lower().endswith(suffixes):
        return False
    return (
        "record" in os.path.basename(path) if files.is_remote(path) else holds_records(Path(path))
    )


def _text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")
