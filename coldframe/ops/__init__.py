"""Pure tensor functions. They take tensors and numbers, never configs."""
