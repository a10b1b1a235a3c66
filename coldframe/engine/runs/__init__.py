"""What a run directory holds, and what a second launch may change in it."""
