"""A view-invariant embedding of 2D poses, learnt from 3D poses."""
