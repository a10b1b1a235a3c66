"""From annotation files to records.

A format's `read` gives a `Dataset` of `DatasetItem`s, each of which encodes its own records.
Splitting, sharding, progress and the cache are the same for every kind of record.
"""

from coldframe.datasets.conversion import convert
from coldframe.datasets.dataset import Dataset, DatasetItem, Encoded
from coldframe.datasets.notes import Notes
from coldframe.datasets.registry import register_dataset_format, register_demo_dataset
from coldframe.datasets.source import Source

__all__ = [
    "Dataset",
    "DatasetItem",
    "Encoded",
    "Notes",
    "Source",
    "convert",
    "register_dataset_format",
    "register_demo_dataset",
]
