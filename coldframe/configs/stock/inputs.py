"""The stock file types and decoders."""

from coldframe import registry
from coldframe.configs.data import LabelMapDecoderConfig, SequenceDecoderConfig, SimpleDecoderConfig

_FILES = "coldframe.dataloaders.dataset_fn"
_DECODERS = "coldframe.dataloaders.decoders"

registry.register_file_type("tfrecord", f"{_FILES}:tfrecord")
registry.register_file_type("tfrecord_compressed", f"{_FILES}:tfrecord_compressed")

registry.register_variant(
    "decoder", "simple_decoder", SimpleDecoderConfig, f"{_DECODERS}.boxes:simple"
)
registry.register_variant(
    "decoder", "label_map_decoder", LabelMapDecoderConfig, f"{_DECODERS}.boxes:with_label_map"
)
registry.register_variant(
    "decoder", "sequence_decoder", SequenceDecoderConfig, f"{_DECODERS}.sequences:build"
)

for _name in ("coco", "coco/2014", "coco/2017", "voc", "voc/2007", "voc/2012"):
    registry.register_tfds_decoder(_name, f"{_DECODERS}.tfds:TfdsBoxDecoder")
