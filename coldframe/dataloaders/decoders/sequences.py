"""The decoder of tf.SequenceExample records, each of which holds a clip of frames."""

from collections.abc import Mapping

import tensorflow as tf

from coldframe import files
from coldframe.configs.data import SequenceDecoderConfig
from coldframe.dataloaders import hints
from coldframe.dataloaders.decoder import Decoder, Example
from coldframe.dataloaders.decoders import clips
from coldframe.dataloaders.decoders.boxes import BoxDecoder, ClassNames, chosen_label_map
from coldframe.dataloaders.decoders.objects import checked_objects
from coldframe.dataloaders.faults import FAULT, raise_fault
from coldframe.dataloaders.streams import as_graph
from coldframe.ops.lookup import MISSING
from coldframe.records import keys
from coldframe.records.classes import ClassTable
from coldframe.records.label_map import read_label_map


class SequenceDecoder(BoxDecoder):
    """`dataset.map(decoder)` gives whole clips. A `Reader` gives their annotated frames.

    A clip of T frames, with at most N boxes in one, holds:

    - `image` (still encoded), `source_id`, `is_annotated` and `num_groundtruth_boxes`, each [T];
    - `groundtruth_boxes` [T, N, 4], `groundtruth_classes` and `groundtruth_weights` [T, N],
      padded with 0, -1 and 0. A label that the map lacks is -1 too, and is reported;
    - `original_image_spatial_shape`, the height and width;
    - on request, `context_features` [C, D] with `context_feature_length`, and
      `context_features_image_id_list` [C].

    A frame is an example of `BoxDecoder`, with its clip's `context_features` on request.
    """

    keys = (keys.ENCODED, keys.SOURCE_ID, keys.HEIGHT, keys.WIDTH)
    expands = True

    def __init__(
        self,
        label_map_proto_file: files.PathLike | Mapping[str, int],
        classes: ClassTable | None = None,
        *,
        load_context_features: bool = False,
        load_context_image_ids: bool = False,
        use_display_name: bool = False,
        fully_annotated: bool = False,
    ) -> None:
        super().__init__(classes)
        self.load_context_features = load_context_features
        self.load_context_image_ids = load_context_image_ids
        self.feature_length: int | None = None
        """If set, a bank with rows of another length is a fault."""
        if isinstance(label_map_proto_file, Mapping):
            self._names = ClassNames(label_map_proto_file, classes)
        else:
            names = read_label_map(label_map_proto_file, use_display_name=use_display_name)
            table = ClassTable.compact(names, str(label_map_proto_file))
            self._names = ClassNames({name: id for id, name in names.items()}, table)
        self._context_keys = [keys.HEIGHT, keys.WIDTH]
        self._context_keys += [keys.BANK, keys.BANK_FEATURE_LENGTH] * load_context_features
        self._context_keys += [keys.BANK_IMAGE_IDS] * load_context_image_ids
        self._list_keys = [*clips.FRAME_KEYS, *clips.REGION_KEYS]
        self._list_keys += [] if fully_annotated else [keys.REGION_IS_ANNOTATED]

    def __call__(self, serialized: tf.Tensor) -> Example:
        """Fails with InvalidArgumentError if the record has a fault."""
        clip = self.parse(serialized)["clip"]
        ids, _ = self._names.ids(clip.names)
        checks = [raise_fault({FAULT: clip.fault}), _report_unknown(clip, ids == MISSING)]

        def padded(values: tf.Tensor, filler: int) -> tf.Tensor:
            return tf.RaggedTensor.from_row_lengths(values, clip.counts, validate=False).to_tensor(
                tf.cast(filler, values.dtype)
            )

        outputs = {
            "image": clip.images,
            "source_id": clip.source_ids,
            "original_image_spatial_shape": tf.cast(clip.size, tf.int32),
            "num_groundtruth_boxes": clip.counts,
            "groundtruth_boxes": padded(clip.boxes, 0),
            "groundtruth_classes": padded(tf.cast(ids, tf.int32), -1),
            "groundtruth_weights": padded(clip.weights, 0),
            "is_annotated": clip.is_annotated,
            **self._bank(clip),
        }
        with tf.control_dependencies(checks):
            return {key: tf.identity(value) for key, value in outputs.items()}

    def parse(self, serialized: tf.Tensor) -> Example:
        clip = clips.read_clip(serialized, self._context_keys, self._list_keys, self.feature_length)
        return {"clip": clip}

    @as_graph
    def expand(self, record: Example) -> tf.data.Dataset:
        """The annotated frames. Each is checked and mended as a single image's record is."""
        clip = record["clip"]
        starts = tf.cumsum(clip.counts, exclusive=True)
        shared: Example = {key: record[key] for key in ("file", "record") if key in record}
        shared |= {"height": clip.size[0], "width": clip.size[1], **self._bank(clip)}

        def frame(index: tf.Tensor) -> Example:
            boxes, names, weights = (
                values[starts[index] : starts[index] + clip.counts[index]]
                for values in (clip.boxes, clip.names, clip.weights)
            )
            ids, known = self._names.ids(names)
            image = clip.images[index]
            is_sane = tf.reduce_all(tf.math.is_finite(weights) & (weights >= 0))
            checks = [
                (clip.fault != "", lambda: [clip.fault]),
                (image == "", lambda: [f"{keys.ENCODED} is empty: it holds no image."]),
                (~is_sane, lambda: [f"{keys.REGION_CONFIDENCE} must be finite and not negative."]),
                known,
            ]
            sides = tf.unstack(boxes, 4, axis=1)
            return {
                **checked_objects(sides, ids, self.classes, checks=checks, weights=weights),
                **shared,
                "image": image,
                "source_id": clip.source_ids[index],
                "file_name": clip.file_names[index],
            }

        annotated = tf.data.Dataset.from_tensor_slices(tf.where(clip.is_annotated)[:, 0])
        return annotated.map(as_graph(frame))

    def without_labels(self) -> "SequenceDecoder":
        """Gives a `Reader` every frame, annotated or not."""
        decoder = SequenceDecoder({}, load_context_features=self.load_context_features)
        decoder.feature_length = self.feature_length
        decoder._list_keys = list(clips.FRAME_KEYS)
        return decoder

    def hint(self, problem: str, serialized: bytes) -> str:
        found = hints.record_keys(serialized)
        if found is None or problem == clips.UNREADABLE:
            return "".join(hints.wrong_types(serialized, clips.DTYPES))
        if not problem.startswith(f"{keys.ENCODED} is missing"):
            return self._names.hint(problem)
        expected = f"{', '.join(self._context_keys)}, and per frame {', '.join(self._list_keys)}"
        advice = " Use simple_decoder or label_map_decoder." if found[0] == "tf.Example" else ""
        return hints.other_keys(expected, *found) + advice

    def _bank(self, clip: clips.Clip) -> Example:
        outputs = {}
        if self.load_context_features:
            outputs["context_features"] = clip.bank
            outputs["context_feature_length"] = tf.shape(clip.bank, tf.int64)[1]
        if self.load_context_image_ids:
            outputs["context_features_image_id_list"] = clip.bank_ids
        return outputs


def _report_unknown(clip: clips.Clip, unknown: tf.Tensor) -> tf.Tensor:
    def report() -> tf.Tensor:
        names = tf.unique(tf.boolean_mask(clip.names, unknown)).y
        note = "note: labels that the label map lacks were given class -1:"
        with tf.control_dependencies([tf.print(note, names, "in the clip of", clip.source_ids[0])]):
            return tf.constant(False)

    return tf.cond(tf.reduce_any(unknown), report, lambda: tf.constant(True))


def build(config: SequenceDecoderConfig, classes: ClassTable | None) -> Decoder:
    options = config.as_dict()
    path = options.pop("label_map")
    # The class table keeps one name for each class, and the file that it came from has both.
    if not path and classes and files.exists(classes.source):
        path = classes.source
    return SequenceDecoder(chosen_label_map(path, classes), classes, **options)
