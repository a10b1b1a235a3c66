"""Faster forms of standard ops, and all that leans on TensorFlow's internals."""
