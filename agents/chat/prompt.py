"""Writes the first request of a chat's turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.resources import files
from itertools import groupby

from retold.agents.chat.shapes import HistoryMessage
from retold.agents.memory_text import literal
from retold.agents.models.interface import Reply, Turn, UserTurn


@cache
def instruction(name: str) -> str:
    return (files(__package__) / f"{name}.txt").read_text("utf-8").strip()


@dataclass(frozen=True)
class Opening:
    message: str
    history: Sequence[HistoryMessage]
    sender_name: str
    memory: str
    today: date
    notices: Sequence[str]

    def turns(self) -> tuple[Turn, ...]:
        """They start with the user and alternate, as some servers demand."""
        lines = [f"Today is {self.today}. The user is {literal(self.sender_name)}.", self.memory, *self.notices]
        context = "\n".join(filter(None, lines)).replace("</context", r"<\/context")
        said = [(each.role, each.content) for each in self.history if each.role != "tool" and each.content.strip()]
        said.append(("user", f"<context>\n{context}\n</context>\n\n{self.message}"))
        if said[0][0] != "user":
            said.insert(0, ("user", "(The chat begins.)"))
        runs = ((role, "\n\n".join(text for _, text in run)) for role, run in groupby(said, lambda each: each[0]))
        return tuple(UserTurn(text) if role == "user" else Reply(text) for role, text in runs)
