"""Registers the parts that tasks share. Every module here is imported at the first look-up."""
