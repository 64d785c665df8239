"""The plan of an agent, and the text of its prompt."""
