"""Networks that give features by level."""
