"""Decisions, tool calls and dead letters, as people and programs read them."""
