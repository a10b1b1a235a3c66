"""An anchor-free detector with task-aligned assignment, which sizes itself to the data."""
