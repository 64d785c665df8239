"""Answers a question from what recall found, with a hosted model."""
