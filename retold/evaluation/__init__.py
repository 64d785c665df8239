"""Scores an extractor on cases: chats, each with checks on what must and must not be known after it."""
