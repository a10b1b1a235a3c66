"""What happens beside the training steps: progress, records of scores, and early stopping."""
