"""Datasets with a class for each pixel."""
