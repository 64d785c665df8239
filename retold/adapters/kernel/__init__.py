"""Runs a notebook's cell, or pip, in a process of its own and within limits."""
