"""Which records get a bank, and what the data.yaml beside them has to say."""

import os
from collections import defaultdict
from typing import Any, NamedTuple

from coldframe import files
from coldframe.configs.class_table import label_map_path
from coldframe.configs.data import SequenceDecoderConfig
from coldframe.configs.experiment import TaskConfig
from coldframe.dataloaders.source import match_files
from coldframe.datasets import output
from coldframe.datasets.cache import is_dataset_source, records_folder
from coldframe.datasets.clips.records import CLIP_TASK
from coldframe.datasets.output import converted_folder, shards
from coldframe.datasets.splits import SPLITS, split_named
from coldframe.records.label_map import read_label_map


class ClipSource(NamedTuple):
    splits: dict[str, list[str]]
    """Record files. There is always a "train"."""
    classes: dict[int, str]
    """By id, under the names that the records use."""
    fully_annotated: bool = False

    @property
    def task(self) -> dict[str, Any]:
        if not self.fully_annotated:
            return CLIP_TASK
        decoder = {"type": "sequence_decoder", "sequence_decoder": {"fully_annotated": True}}
        return CLIP_TASK | {key: {"decoder": decoder} for key in ("train_data", "validation_data")}


def clip_source(source: str | None, run: TaskConfig) -> ClipSource:
    """`source` is a dataset or records. Without it, the detector's own data is taken."""
    if source and is_dataset_source(source):
        return _converted(records_folder(source, task="boxes"))
    splits = defaultdict(list)
    if source:
        for path in match_files(source):
            splits[split_named(os.path.basename(path)) or "train"].append(path)
        if "train" not in splits:
            splits = defaultdict(list, train=match_files(source))
    else:
        splits["train"] = match_files(run.train_data.input_path)
        if run.validation_data.is_set:
            paths = match_files(run.validation_data.input_path)
            splits["val"] = [path for path in paths if path not in splits["train"]]
        # The run's folder may hold a test split too, whose frames the banks need.
        if folder := converted_folder(os.path.dirname(splits["train"][0])):
            whole = _converted(folder)
            if all(whole.splits.get(name, []) == paths for name, paths in splits.items()):
                return whole
    decoder = run.train_data.decoder.get()
    decoder = decoder if isinstance(decoder, SequenceDecoderConfig) else SequenceDecoderConfig()
    classes = {entry.id: entry.name for entry in run.classes or ()}
    if (label_map := label_map_path(run)) and files.exists(label_map):
        classes = read_label_map(label_map, use_display_name=decoder.use_display_name)
    return ClipSource({s: splits[s] for s in SPLITS if splits[s]}, classes, decoder.fully_annotated)


def _converted(folder: str) -> ClipSource:
    summary, label_map = output.read_summary(folder), os.path.join(folder, output.LABEL_MAP)
    splits = {split: match_files([shards(folder, split)]) for split in summary["splits"]}
    classes = read_label_map(label_map) if files.exists(label_map) else {}
    return ClipSource(splits, classes, summary.get("bank", {}).get("fully_annotated", False))
