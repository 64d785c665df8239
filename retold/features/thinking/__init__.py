"""Thinking sessions."""
