"""Adapters for agent frameworks. Each puts a user's context in the prompt, and logs the turns and tool calls."""
