"""The stored events: a module a topic, and their envelope."""
