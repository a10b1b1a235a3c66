"""Pictures of images and what is in them. Needs no TensorFlow."""
