"""Calls to hosted models, and what they cost."""
