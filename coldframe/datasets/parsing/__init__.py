"""The parts of reading files that several formats share, or that one is too long to hold."""
