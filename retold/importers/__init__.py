"""Readers of files, which only translate them into inbound events."""
