"""Messages and their senders."""
