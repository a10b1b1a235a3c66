"""One folder for each task, in the shape of a plugin, and what several of them share."""
