"""`coldframe review`: which labels to check, and which images to label next."""
