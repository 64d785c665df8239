"""What a viewer and the observatory say to each other."""

from typing import Literal

from pydantic import Field

from retold.projections.audit.decision_feed import Decided
from retold.schemas.base import Frozen
from retold.schemas.problems import Problem
from retold.schemas.work.thoughts import Thought, ThoughtChain

SESSIONS, SESSION, DECISIONS = "sessions", "session:", "decisions"
Reason = Literal["subscribed", "behind", "erasure"]


class Request(Frozen):
    type: Literal["subscribe", "unsubscribe", "ping"]
    topic: str = Field(default="", max_length=300)


class Message(Frozen):
    type: str
    topic: str | None = None


class Snapshot(Message):
    """It replaces all that the viewer holds of the topic. `more`: older items were left out."""

    type: str = "snapshot"
    reason: Reason
    more: bool


class SessionsSnapshot(Snapshot):
    sessions: list[ThoughtChain]


class SessionSnapshot(Snapshot):
    session: ThoughtChain
    thoughts: list[Thought]


class DecisionsSnapshot(Snapshot):
    decisions: list[Decided]


class SessionNews(Message):
    session: ThoughtChain


class ThoughtNews(Message):
    thought: Thought


class DecisionNews(Message):
    type: str = "decision.made"
    decision: Decided


class Refusal(Message):
    type: str = "error"
    error: Problem
