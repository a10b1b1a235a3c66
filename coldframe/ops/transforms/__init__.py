"""The entries of `parser.transforms`: each maps a Sample and a seed to a Sample or an Affine."""
