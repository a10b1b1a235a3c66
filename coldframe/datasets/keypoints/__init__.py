"""Datasets of objects with keypoints."""
