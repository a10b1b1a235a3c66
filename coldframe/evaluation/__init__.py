"""Scoring, in NumPy. Nothing here imports TensorFlow."""
