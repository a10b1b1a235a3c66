"""Typed settings, recipes and the YAML loader. Nothing here imports TensorFlow."""
