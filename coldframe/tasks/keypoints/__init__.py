"""Keypoints from the top down: one crop per object, and one heatmap per part."""
