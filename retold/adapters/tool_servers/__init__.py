"""The MCP servers whose tools the chat and the goal loop may call."""
