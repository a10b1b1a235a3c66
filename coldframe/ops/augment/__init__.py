"""Random changes to an image and its labels."""
