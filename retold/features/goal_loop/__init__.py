"""Runs the goal loop on work memory."""
