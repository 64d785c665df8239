"""Reading claims out of messages."""
