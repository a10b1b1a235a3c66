"""Memory banks: what a trained detector saw at each camera, stored beside that camera's clips."""
