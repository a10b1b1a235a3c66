"""The stock decoders of boxes, clips and TFDS datasets."""
