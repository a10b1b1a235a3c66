"""Decodes pose tables, a whole batch of records at a time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from coldframe.dataloaders import hints
from coldframe.dataloaders.decoder import Decoder, Example
from coldframe.dataloaders.faults import FAULT, NOTES, attempt
from coldframe.dataloaders.streams import as_graph
from coldframe.errors import ConfigError
from coldframe.records.pose_keys import POSE_KEYS, PoseKeys
from coldframe.records.pose_profiles import keypoint_profiles
from coldframe.tasks.pose.config import PoseDecoderConfig
from coldframe.tasks.pose.feature_lists import Lists, read_lists

Names = str | Sequence[str] | None
"""Joint names in order, or the name of a keypoint profile. None or empty skips the group."""
UNKNOWN_CLASSES = "class ids outside num_classes, which are ignored"


def check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise ConfigError(f"{name} must be at least 1, not {count}.")


class _Group(NamedTuple):
    """The keys that make one output."""

    keys: list[str]
    shape: list[int]
    """Of one instance and frame."""
    width: int = 1
    """Values in a key for one instance and frame."""


class PoseDecoder(Decoder):
    """`records.batch(n).map(PoseDecoder(...))`, or without `batch`, which is several times slower.

    The outputs are those of `read_pose_tables`, whose `num_instances_per_record` is `num_objects`.
    """

    takes_batches = True

    def __init__(
        self,
        keypoint_names_2d: Names = None,
        keypoint_names_3d: Names = None,
        *,
        num_objects: int = 1,
        num_frames: int | None = None,
        feature_dim: int | None = None,
        num_classes: int | None = None,
        include_keypoint_scores_2d: bool = True,
        include_keypoint_scores_3d: bool = False,
        common_module: PoseKeys = POSE_KEYS,
    ) -> None:
        check_counts(num_objects=num_objects, num_frames=num_frames)
        check_counts(feature_dim=feature_dim, num_classes=num_classes)
        self._names = keys = common_module
        self._lead = [num_objects, num_frames] if num_frames else [num_objects]
        self._num_classes = num_classes
        self._joints = {2: _joints(keypoint_names_2d, 2), 3: _joints(keypoint_names_3d, 3)}
        self._groups: dict[str, _Group] = {}
        for dimensions, points, scores, is_scored in (
            (2, keys.keypoints_2d, keys.keypoint_scores_2d, include_keypoint_scores_2d),
            (3, keys.keypoints_3d, keys.keypoint_scores_3d, include_keypoint_scores_3d),
        ):
            if names := self._joints[dimensions]:
                shape = [len(names), dimensions]
                self._groups[points] = _Group(keys.points(names, dimensions), shape)
                if is_scored:
                    self._groups[scores] = _Group(keys.scores(names, dimensions), shape[:1])
        if feature_dim:
            self._groups[keys.features] = _Group([keys.feature], [feature_dim], feature_dim)
        self._sizes = _Group([keys.height, keys.width], [2])
        self._outputs = [(keys.image_sizes, self._sizes, tf.int64)]
        self._outputs += [(name, group, tf.float32) for name, group in self._groups.items()]
        size = math.prod(self._lead)
        self._features = [(key, size * g.width, t) for _, g, t in self._outputs for key in g.keys]
        """Each key, its length and its type."""
        self.keys, self._lengths, _ = zip(*self._features, strict=True)

    def parse(self, serialized: tf.Tensor) -> Example:
        serialized = tf.convert_to_tensor(serialized)
        if serialized.shape.rank == 0:
            return tf.nest.map_structure(lambda value: value[0], self.parse(serialized[None]))
        if self._num_classes:  # Class lists have no fixed length.
            example = self._parse_any(serialized)
        else:
            nothing = {
                name: tf.zeros([0, *self._lead, *group.shape], dtype)
                for name, group, dtype in self._outputs
            }
            quick = as_graph(lambda records: self._parse_sound(records))
            values, is_sound = attempt(quick, serialized, (nothing, False))
            sound = values | {FAULT: tf.zeros_like(serialized), NOTES: {}}
            example = tf.cond(is_sound, lambda: sound, lambda: self._parse_any(serialized))
        for value in tf.nest.flatten(example):
            value.set_shape(serialized.shape.concatenate(value.shape[1:]))
        return example

    def _parse_sound(self, serialized: tf.Tensor) -> tuple[Example, tf.Tensor]:
        """The values, and whether all are finite. Twice as fast, but any other fault fails it."""
        spec = {key: tf.io.FixedLenFeature([length], t) for key, length, t in self._features}
        parsed, example = tf.io.parse_example(serialized, spec), {}
        for name, group, _ in self._outputs:
            values = tf.transpose(tf.stack([parsed[key] for key in group.keys]), [1, 2, 0])
            example[name] = tf.reshape(values, [-1, *self._lead, *group.shape])
        finite = [tf.reduce_all(tf.math.is_finite(example[name])) for name in self._groups]
        return example, tf.reduce_all([True, *finite])

    def _parse_any(self, serialized: tf.Tensor) -> Example:
        """Tells each record's fault, and reads the others all the same."""
        keys, has_classes = self._names, bool(self._num_classes)
        int_keys = self._sizes.keys + [keys.class_label] * has_classes
        float_keys = [*self.keys[2:], *[keys.class_confidence] * has_classes]
        ints, floats, is_unreadable = read_lists(serialized, int_keys, float_keys)
        example = {keys.image_sizes: self._values(ints, 0, self._sizes)}
        first = 0
        for name, group in self._groups.items():
            example[name] = self._values(floats, first, group)
            first += len(group.keys)
        notes: Example = {}
        is_unpaired = tf.zeros_like(is_unreadable)
        if self._num_classes:
            classes, notes = self._classes(ints, floats, self._num_classes)
            example |= classes
            is_unpaired = ints.lengths[-1] != floats.lengths[-1]
        lengths = tf.concat([ints.lengths[:2], floats.lengths[:first]], axis=0)
        is_finite = tf.pad(floats.is_finite()[:first], [[2, 0], [0, 0]], constant_values=True)
        is_wrong = (lengths != np.array(self._lengths)[:, None]) | ~is_finite
        is_faulty = is_unreadable | is_unpaired | tf.reduce_any(is_wrong, axis=0)
        faults = tf.cond(
            tf.reduce_any(is_faulty),
            lambda: self._faults(serialized, lengths, is_wrong, is_unreadable),
            lambda: tf.zeros_like(serialized),
        )
        return example | {FAULT: tf.where(is_faulty, faults, ""), NOTES: notes}

    def hint(self, problem: str, serialized: bytes) -> str:
        if "expected types" not in problem:
            return ""
        dtypes = {key: dtype for key, _, dtype in self._features}
        return "".join(hints.wrong_types(serialized, dtypes)[:1])

    def _values(self, lists: Lists, first: int, group: _Group) -> tf.Tensor:
        """[B, N, (T,) *shape]. Those of a faulty record are finite, and mean nothing."""
        values = lists.fixed(first, len(group.keys), math.prod(self._lead) * group.width)
        return tf.reshape(tf.transpose(values, [1, 2, 0]), [-1, *self._lead, *group.shape])

    def _classes(self, ints: Lists, floats: Lists, count: int) -> tuple[Example, Example]:
        longest = tf.reduce_max(ints.lengths[-1])
        is_listed = tf.sequence_mask(ints.lengths[-1], longest)
        ids = tf.where(is_listed, ints.fixed(-1, 1, longest)[0], -1)
        is_known = (ids >= 0) & (ids < count)
        # Segments of -1 are dropped; a maximum leaves a repeated id at 1.
        rows = tf.shape(ids, tf.int64)[0]
        cells = tf.where(is_known, ids + count * tf.range(rows)[:, None], -1)

        def any_of(flags: tf.Tensor) -> tf.Tensor:
            top = tf.math.unsorted_segment_max(tf.cast(flags, tf.int64), cells, rows * count)
            return tf.tile(tf.reshape(tf.maximum(top, 0), [-1, 1, count]), [1, self._lead[0], 1])

        classes = {
            self._names.class_targets: any_of(floats.fixed(-1, 1, longest)[0] > 0.5),
            self._names.class_weights: tf.cast(any_of(is_known), tf.float32),
        }
        unknown = tf.reduce_sum(tf.cast(is_listed & ~is_known, tf.int32), 1)
        return classes, {UNKNOWN_CLASSES: unknown}

    def _faults(
        self, serialized: tf.Tensor, lengths: tf.Tensor, is_wrong: tf.Tensor, unreadable: tf.Tensor
    ) -> tf.Tensor:
        """For each record, what would be wrong with it if it were faulty."""
        index = tf.argmax(is_wrong, axis=0)
        key, wanted = tf.gather(self.keys, index), tf.gather(np.array(self._lengths), index)
        found = tf.gather(tf.transpose(lengths), index, batch_dims=1)
        factors = "num_instances_per_record" + " times num_frames" * (len(self._lead) - 1)
        factors = tf.where(key == self._names.feature, f"{factors} times feature_dim", factors)
        count = [" has ", tf.as_string(found), " values, not ", tf.as_string(wanted), " (", factors]
        problem = tf.strings.join([key, *count, "). Change the setting, or mend the record."])
        problem = tf.where(found == wanted, key + " is not finite. Mend the record.", problem)
        missing = key + " is missing." + self._fitting_profiles(serialized, key)
        problem = tf.where(found == 0, missing, problem)
        unpaired = f"{self._names.class_label} and {self._names.class_confidence} differ in length."
        problem = tf.where(tf.reduce_any(is_wrong, axis=0), problem, unpaired)
        kinds = "it is not a tf.Example with int64 and float features of the expected types."
        return tf.where(unreadable, kinds, problem)

    def _fitting_profiles(self, serialized: tf.Tensor, missing: tf.Tensor) -> tf.Tensor:
        """Advice for each record: the profiles whose joints it has, in place of the `missing`."""
        profiles = {name: keypoint_profiles.get(name) for name in keypoint_profiles.names()}
        marks = {
            name: self._names.points(profile.names, profile.dimensions)[:: profile.dimensions]
            for name, profile in profiles.items()
            if list(profile.names) != self._joints[profile.dimensions]
        }
        wanted = sorted({key for keys in marks.values() for key in keys})
        presence = as_graph(lambda records: Lists.parse(records, [], wanted)[1].lengths > 0)
        unread = tf.zeros([len(wanted), tf.size(serialized)], tf.bool)
        is_present = attempt(presence, serialized, unread)
        advice = tf.zeros_like(missing)
        for name, keys in marks.items():
            dimensions = profiles[name].dimensions
            asked = tf.constant(self._names.points(self._joints[dimensions], dimensions), tf.string)
            fits = tf.reduce_all(tf.gather(is_present, [wanted.index(key) for key in keys]), axis=0)
            fits &= tf.reduce_any(missing[:, None] == asked, axis=1)
            advice += tf.where(fits, f" The {dimensions}D profile {name} fits this record.", "")
        return tf.where(advice == "", " Check the keypoint profile, or mend the record.", advice)


def _joints(names: Names, dimensions: int) -> list[str]:
    if not isinstance(names, str) or not names:
        return [] if names is None else list(names)
    profile = keypoint_profiles.get(names)
    if profile.dimensions != dimensions:
        raise ConfigError(
            f"keypoint_names_{dimensions}d is {names}, a {profile.dimensions}D profile."
        )
    return list(profile.names)


def from_config(config: PoseDecoderConfig, classes: Any = None) -> PoseDecoder:
    profiles = config.keypoint_profile_2d, config.keypoint_profile_3d
    return PoseDecoder(*profiles, num_objects=config.num_instances_per_record)
