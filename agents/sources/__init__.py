"""Turns the records of a team's own topic into inbound events."""
