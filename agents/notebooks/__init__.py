"""Notebooks: what may be done to them, and the files that they travel in."""
