"""Retold: an event-sourced memory for chats and agents."""
