"""Datasets of 3D and 2D poses."""
