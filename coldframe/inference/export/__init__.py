"""Writes a trained model for other runtimes. Each format has `write` and `reload`."""
