"""Annotation formats. Each module here calls `register_dataset_format`."""
