"""From record files to batches: the reader, decoders and the parser contract."""
