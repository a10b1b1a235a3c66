"""Readers of weights that other programs stored."""
