"""Instance masks: a mask head on the anchor-free detector."""
