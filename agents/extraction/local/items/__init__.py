"""Keeps a person's own sentences as items, chosen and typed by a small fitted classifier."""
