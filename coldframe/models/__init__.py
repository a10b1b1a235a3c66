"""Backbones, necks, heads and pretrained weights."""
