"""Reads and writes notebooks as files."""
