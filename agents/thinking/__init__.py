"""Structured thinking: the stages of a session, its texts, and what can be read off its thoughts."""
