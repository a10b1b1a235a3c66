"""From clips and a trained detector to the same clips with memory banks."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from coldframe import files
from coldframe.configs.data import DataConfig
from coldframe.configs.loading.loader import checked_copy
from coldframe.dataloaders.checks import check_sample, explained
from coldframe.dataloaders.decoders.sequences import SequenceDecoder
from coldframe.dataloaders.reader import Reader
from coldframe.datasets import Dataset, output, tfrecord
from coldframe.engine.runs.directory import TRAINING_CODE, RunDirectory
from coldframe.errors import DataError, plural
from coldframe.inference.bank.clips import ClipFacts, clip_facts, per_frame, records_of
from coldframe.inference.bank.config import BankConfig
from coldframe.inference.bank.embedding import Embedder
from coldframe.inference.bank.memory import ROW_VERSION, Memory
from coldframe.inference.bank.sources import ClipSource, clip_source
from coldframe.inference.predictor import load
from coldframe.progress import progress
from coldframe.records import keys

Bank = tuple[np.ndarray, list[bytes]]


def build_bank(
    model_dir: files.PathLike,
    out: files.PathLike,
    source: files.PathLike | None = None,
    *,
    overwrite: bool = False,
    **settings: Any,
) -> output.Summary:
    """Writes the clips of `source` into the folder `out`, each with a bank, as `convert` would.

    `source` is a dataset or records, by default those of the detector's run in `model_dir`.
    `settings` are the fields of BankConfig. Banks that the clips had are replaced.
    """
    config = checked_copy(BankConfig(**settings))
    if files.is_remote(out):
        raise DataError(f"{out}: bank writes to a local disk only. Copy the folder afterwards.")
    model_dir, folder = os.path.expanduser(model_dir), Path(out).expanduser().resolve()
    output.check_destination(folder, overwrite=overwrite)
    detector = load(model_dir)
    embedder = Embedder(detector, config)
    run = RunDirectory(model_dir).config(without=TRAINING_CODE).task
    clips = clip_source(os.fspath(source) if source else None, run)
    reader = _reader([path for paths in clips.splits.values() for path in paths], config)
    check_sample(reader)
    with explained(reader):
        facts = [clip_facts(*record) for record in records_of(reader)]
        memories = _remember(embedder, reader, facts)

    banks = (memories[clip.location].bank(clip.times, config) for clip in facts)
    with output.staged(folder, overwrite=overwrite) as staging:
        counts = _write(clips, banks, len(facts), staging, config)
        total = sum(counts.values(), Counter())
        if not total["bank rows"]:
            raise DataError(
                f"{model_dir}: detects nothing with a score above {config.min_score:g}, so every "
                "bank would be empty. Train it for longer, or lower --min_score."
            )
        made = {"row_version": ROW_VERSION, "detector": os.path.abspath(detector.checkpoint_path)}
        summary: Any = {
            "format_version": output.FORMAT_VERSION,
            "format": "bank",
            "splits": {split: dict(values) for split, values in counts.items()},
            "classes": list(clips.classes.values()),
            "notes": list(_notes(facts, total, config)),
            "bank": made | config.as_dict() | {"fully_annotated": clips.fully_annotated},
        }
        examples = {split: values["annotated"] for split, values in counts.items()}
        dataset = Dataset([], clips.classes, clips.task)
        output.write_descriptions(staging, dataset, examples, summary)
    return summary


def _reader(paths: list[str], config: BankConfig) -> Reader:
    data = DataConfig(input_path=paths, global_batch_size=config.batch_size)
    return Reader(data, SequenceDecoder({}).without_labels())


def _remember(
    embedder: Embedder, reader: Reader, facts: Sequence[ClipFacts]
) -> dict[bytes, Memory]:
    frames = [(c.location, *frame) for c in facts for frame in zip(c.ids, c.times, strict=True)]
    by_location = defaultdict(list)
    with progress("detecting", len(frames)) as update:
        for index, found in enumerate(embedder.frames(reader)):
            location, id, time = frames[index]
            by_location[location].append((found, id, time))
            update(index + 1)
    return {location: Memory(by_location.pop(location)) for location in list(by_location)}


def _write(
    clips: ClipSource, banks: Iterator[Bank], total: int, folder: Path, config: BankConfig
) -> dict[str, Counter[str]]:
    """One shard for each file of the source. Gives the counts of each split."""
    counts: dict[str, Counter[str]] = {split: Counter() for split in clips.splits}
    with progress("writing", total) as update:
        for split, paths in clips.splits.items():
            for index, path in enumerate(paths):
                with open(
                    folder / f"{split}-{index:05d}-of-{len(paths):05d}.tfrecord", "wb"
                ) as file:
                    for record, _, _ in records_of(_reader([path], config)):
                        rows, ids = next(banks)
                        file.write(tfrecord.framed(with_bank(record, rows, ids)))
                        counts[split].update(_counts(record, len(rows), clips.fully_annotated))
                        update(sum(values["sequences"] for values in counts.values()))
                    file.flush()
                    os.fsync(file.fileno())
    return counts


def with_bank(record: tf.train.SequenceExample, rows: np.ndarray, ids: Sequence[bytes]) -> bytes:
    """Serialises the record with this bank in place of any that it had."""
    context = record.context.feature
    context[keys.BANK].CopyFrom(tf.train.Feature(**tfrecord.floats(rows.ravel().tolist())))
    context[keys.BANK_FEATURE_LENGTH].CopyFrom(tf.train.Feature(**tfrecord.ints(rows.shape[1:])))
    context[keys.BANK_IMAGE_IDS].CopyFrom(tf.train.Feature(**tfrecord.strings(ids)))
    # This list of the Object Detection API names rows of the old bank.
    record.feature_lists.feature_list.pop("image/context_features_idx", None)
    return record.SerializeToString(deterministic=True)


def _counts(record: tf.train.SequenceExample, rows: int, fully_annotated: bool) -> dict[str, int]:
    frames = len(per_frame(record, keys.SOURCE_ID))
    flags = per_frame(record, keys.REGION_IS_ANNOTATED)
    return {
        "images": frames,
        "sequences": 1,
        "annotated": frames if fully_annotated or not flags else sum(map(bool, flags)),
        "bank rows": rows,
        "empty banks": int(rows == 0),
    }


def _notes(
    facts: Sequence[ClipFacts], total: Mapping[str, int], config: BankConfig
) -> Iterator[str]:
    if timeless := sum(int(np.isnan(clip.times).sum()) for clip in facts):
        yield f"{plural(timeless, 'frame')} had no time. Such a frame is within every window."
    if total["empty banks"] > total["sequences"] / 2:
        yield (
            f"{total['empty banks']:,} of {total['sequences']:,} banks are empty. Try a wider "
            f"--window, or a --min_score below {config.min_score:g}."
        )
