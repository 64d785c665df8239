"""Decides which of other people's words go when an entity is erased."""
