"""Typed settings and the YAML loader. Nothing here imports TensorFlow."""
