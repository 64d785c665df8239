"""Words the request for a critique of one thought."""

from retold.agents.memory_text import literal
from retold.agents.models.interface import Request, UserTurn
from retold.agents.thinking import library
from retold.agents.work.unit_of_work import UnitOfWork
from retold.schemas.work.thoughts import Thought, ThoughtChain

_EARLIER = 12
_EARLIER_CHARACTERS = 2000
_OWN_CHARACTERS = 20_000


def request_for(unit: UnitOfWork, thought: Thought) -> Request:
    """Shows the line that led to the thought, and what it revises. Other branches would only mislead."""
    earlier, step = list[Thought](), thought
    while len(earlier) < _EARLIER and step.previous_id and (before := unit.get_or_none(Thought, step.previous_id)):
        earlier.append(step := before)
    if thought.revises_id and (revised := unit.get_or_none(Thought, thought.revises_id)) and revised not in earlier:
        earlier.append(revised)
    lines = [
        f"Session: {literal(unit.get(ThoughtChain, thought.chain_id).title, 500)}",
        *(_line(each, _EARLIER_CHARACTERS) for each in reversed(earlier)),
        f"To critique, in a {thought.direction} chain: {_line(thought, _OWN_CHARACTERS)}",
    ]
    return Request(library.text("critic.txt"), (UserTurn("\n".join(lines)),), max_tokens=2000)


def _line(thought: Thought, limit: int) -> str:
    revises = f", revises #{thought.revises}" if thought.revises else ""
    return f"#{thought.number} ({thought.type}{revises}) {literal(thought.content, limit)}"
