"""Has a model mark an answer against the expected one."""

from collections.abc import Callable
from importlib.resources import files

from retold.agents.memory_text import literal
from retold.agents.models.interface import Reply, Request, UserTurn
from retold.schemas.errors import RetoldError


def is_right(question: str, expected: str, given: str, complete: Callable[[Request], Reply]) -> bool:
    parts = {"Question": question, "Expected": expected, "Answer": given}
    prompt = "\n".join(f"{name}: {literal(text, None)}" for name, text in parts.items())
    system = (files(__package__) / "judge.txt").read_text("utf-8")
    mark = complete(Request(system, (UserTurn(prompt),), max_tokens=20, effort="low")).text.strip(" *.\n").upper()
    if not mark.startswith(("RIGHT", "WRONG")):
        raise RetoldError("the model marked an answer as neither RIGHT nor WRONG, so there is no score")
    return mark.startswith("RIGHT")
