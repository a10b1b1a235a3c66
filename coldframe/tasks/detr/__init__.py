"""DETR: a transformer that predicts a set of boxes."""
