"""Summaries of entities and chats."""
