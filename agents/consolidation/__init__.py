"""Summaries of entities and chats, and proposals of duplicates."""
