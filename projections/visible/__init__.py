"""Queries for what one person may see of a space."""
