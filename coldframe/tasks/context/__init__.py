"""RetinaNet with attention over a memory bank of what the same camera saw at other times."""
