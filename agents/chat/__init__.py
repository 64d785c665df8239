"""The chat: a model that answers with memory and tools."""
