"""Datasets whose records each hold a clip of frames."""
