"""The seven topics."""

from enum import StrEnum


class Topic(StrEnum):
    INBOX = "inbox"
    MESSAGES = "messages"
    TOOL_CALLS = "tool-calls"
    CLAIMS = "claims"
    DECISIONS = "decisions"
    WORK = "work"
    DEAD_LETTERS = "dead-letters"


PERMANENT = tuple(topic for topic in Topic if topic is not Topic.INBOX)
"""The log proper: all state can be replayed from these."""

ALL_SPACES = "*"
"""The space of an event that concerns every space. No producer may use it."""
