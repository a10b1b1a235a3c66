"""From record files to batches: the reader, decoders and one parser per task."""
