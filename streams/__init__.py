"""The two logs, and the stages that join agents to topics."""
