"""Words the question for the model, and holds its answer to the citations."""

import re
from datetime import date
from importlib.resources import files

from retold.agents.context import message_line, other_fact_line
from retold.agents.memory import Quote
from retold.agents.memory_text import literal
from retold.agents.models.interface import Reply, Request, Stop, UserTurn
from retold.agents.recall.hits import FactHit, Recalled
from retold.schemas.base import Frozen
from retold.schemas.errors import RetoldError

_BRACKETS = re.compile(r" ?\[\s*([mf]\d{1,4}(?:\s*[,;]?\s*[mf]\d{1,4})*)\s*\]")


class Citation(Frozen):
    """A message; or a fact, with the messages that it quotes."""

    ref: str
    messages: tuple[Quote, ...]
    fact: FactHit | None = None


class Answer(Frozen):
    known: bool
    answer: str
    citations: tuple[Citation, ...] = ()


UNKNOWN = Answer(known=False, answer="I don't know: nothing in the memory answers that.")


def request_for(question: str, found: Recalled, today: date) -> Request:
    lines = [
        *(f"m{number} {message_line(hit)}" for number, hit in enumerate(found.messages, 1)),
        *(f"f{number} {other_fact_line(hit)}" for number, hit in enumerate(found.facts, 1)),
        f"Today is {today}. Question: {literal(question, None)}",
    ]
    system = (files(__package__) / "system.txt").read_text("utf-8")
    return Request(system, (UserTurn("\n".join(lines)),), max_tokens=4000)


def answer_from(reply: Reply, found: Recalled) -> Answer:
    """An answer that cites nothing that the model was shown is no answer."""
    if reply.stop is not Stop.END_TURN:
        raise RetoldError(f"the model gave no answer ({reply.stop}); ask in other words")
    citable = {f"f{n}": Citation(ref=f"f{n}", messages=hit.quotes, fact=hit) for n, hit in enumerate(found.facts, 1)}
    for n, hit in enumerate(found.messages, 1):
        quote = Quote(chat=hit.chat, message_id=hit.id, text=hit.text, sender=hit.sender, sent_at=hit.sent_at)
        citable[f"m{n}"] = Citation(ref=f"m{n}", messages=(quote,))
    cited: dict[str, Citation] = {}

    def real_ones(brackets: re.Match[str]) -> str:
        refs = [ref for ref in re.findall(r"[mf]\d+", brackets[1]) if ref in citable]
        cited.update({ref: citable[ref] for ref in refs})
        return f" [{', '.join(refs)}]" if refs else ""

    text = _BRACKETS.sub(real_ones, reply.text.encode(errors="replace").decode()).strip()
    is_known = cited and not text.startswith("UNKNOWN")
    return Answer(known=True, answer=text, citations=(*cited.values(),)) if is_known else UNKNOWN
