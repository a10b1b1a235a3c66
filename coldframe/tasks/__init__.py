"""The Task contract, and one module per task."""
