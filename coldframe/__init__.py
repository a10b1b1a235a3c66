"""Config-driven vision experiments on TensorFlow and Keras 3."""
