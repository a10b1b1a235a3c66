"""From gradients to changed weights."""
