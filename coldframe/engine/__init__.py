"""Runs any task: strategies, the training loop, checkpoints and the run directory."""
