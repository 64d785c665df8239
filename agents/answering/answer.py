"""Words the question for the model, lets it ask for one more search, and holds its answer to the citations."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import date
from importlib.resources import files
from itertools import chain, groupby, zip_longest
from typing import NamedTuple

from retold.agents.memory import Quote
from retold.agents.memory_lines import fact_line, item_line, message_line, tokens
from retold.agents.memory_text import literal
from retold.agents.models.interface import Reply, Request, Stop, UserTurn
from retold.agents.recall.excerpts import question_in
from retold.agents.recall.hits import Exchange, FactHit, Found, ItemHit, MessageHit
from retold.agents.recall.query import read_query
from retold.schemas.base import Frozen
from retold.schemas.errors import RetoldError

_FIRST_TOKENS, _SECOND_TOKENS = 2700, 1300  # of evidence, by an estimate that errs high
_SEARCHES, _KEPT = 3, 10
_WHOLE, _WITH_NEIGHBOURS, _FACTS = 8, 4, 5  # the best so many
_LONG, _SHORT = 500, 220  # characters of a message
_REF = re.compile(r"\b[mfi]\d{1,4}\b")
_BRACKETS = re.compile(r" ?\[\s*([mfi]\d{1,4}(?:\s*[,;]?\s*[mfi]\d{1,4})*)\s*\]")
_SEARCH = re.compile(r"^SEARCH:(.+)$", re.MULTILINE)


class Citation(Frozen):
    """A message; or a fact or an item, with the messages that it quotes."""

    ref: str
    messages: tuple[Quote, ...]
    fact: FactHit | None = None
    item: ItemHit | None = None


class Answer(Frozen):
    known: bool
    answer: str
    citations: tuple[Citation, ...] = ()


UNKNOWN = Answer(known=False, answer="I don't know: nothing in the memory answers that.")


class _Line(NamedTuple):
    hit: MessageHit | FactHit | ItemHit
    text: str

    @property
    def key(self) -> object:
        return (self.hit.chat, self.hit.id) if isinstance(self.hit, MessageHit) else self.text


def answer(question: str, today: date, search: Callable[[str], Found], complete: Callable[[Request], Reply]) -> Answer:
    """The second prompt stands alone, with only what the model kept of the first, so that little is paid for twice."""
    if not (first := _fitted(_lines(search(question), question), _FIRST_TOKENS)):
        return UNKNOWN
    reply = _text(complete(_request("first", question, today, first)))
    if not (queries := [query.strip()[:200] for query in _SEARCH.findall(reply) if query.strip()][:_SEARCHES]):
        return _checked(reply, first)
    kept = [first[ref] for ref in dict.fromkeys(_REF.findall(reply)) if ref in first][:_KEPT]
    seen = {line.key for line in first.values()}
    more = ((line for line in _lines(search(query), query) if line.key not in seen) for query in queries)
    second = _fitted([*kept, *filter(None, chain(*zip_longest(*more)))], _SECOND_TOKENS)
    return _checked(_text(complete(_request("second", question, today, second))), second) if second else UNKNOWN


def _lines(found: Found, query: str) -> Iterator[_Line]:
    """The most needed first. A fact or an item that a shown message says as well is left out."""
    wanted, best = read_query(query).terms, found.exchanges[:_WHOLE]
    yield from (_Line(one.hit, message_line(one.hit, wanted, _LONG)) for one in best)
    yield from (line for one in best[:_WITH_NEIGHBOURS] for line in _neighbours(one, wanted))
    shown = {(one.hit.chat, one.hit.id) for one in found.exchanges[: 3 * _WHOLE]}
    for fact in found.facts[:_FACTS]:
        if fact.valid_until or shown.isdisjoint((quote.chat, quote.message_id) for quote in fact.quotes):
            said = f" (said {fact.valid_from})" * fact.observed
            yield _Line(fact, f"{literal(fact.entity_name)}: {fact_line(fact)}{said}")
    for item in found.items[:_WHOLE]:
        has_changed = item.first_said_at != item.valid_from
        if has_changed or shown.isdisjoint((quote.chat, quote.message_id) for quote in item.quotes):
            yield _Line(item, item_line(item.model_copy(update={"overdue": False}), limit=_SHORT))
    yield from (_Line(one.hit, message_line(one.hit, wanted, _SHORT)) for one in found.exchanges[_WHOLE:])


def _neighbours(exchange: Exchange, wanted: Collection[str]) -> Iterator[_Line]:
    if before := exchange.before:
        asked = before.model_copy(update={"text": question_in(before.text) or before.text})
        yield _Line(before, message_line(before if len(before.text) <= _SHORT else asked, wanted, _SHORT))
    if after := exchange.after:
        yield _Line(after, message_line(after, (), _SHORT))


def _fitted(lines: Iterable[_Line], room: int) -> dict[str, _Line]:
    """By reference, messages first and in order of time."""
    taken: dict[object, _Line] = {}
    for line in lines:
        if line.key not in taken and (cost := tokens(line.text) + 4) <= room:
            taken[line.key] = line
            room -= cost
    said = [(line.hit.sent_at, line) for line in taken.values() if isinstance(line.hit, MessageHit)]
    kinds = {
        "m": [line for _, line in sorted(said, key=lambda pair: pair[0])],
        "f": [line for line in taken.values() if isinstance(line.hit, FactHit)],
        "i": [line for line in taken.values() if isinstance(line.hit, ItemHit)],
    }
    return {f"{kind}{number}": line for kind, of_one in kinds.items() for number, line in enumerate(of_one, 1)}


def _request(attempt: str, question: str, today: date, lines: dict[str, _Line]) -> Request:
    def heading(ref: str) -> str:
        hit = lines[ref].hit
        return f"{hit.sent_at:%a %Y-%m-%d}" if isinstance(hit, MessageHit) else "Remembered"

    shown = (
        text for title, refs in groupby(lines, heading) for text in (title, *(f"{r} {lines[r].text}" for r in refs))
    )
    prompt = "\n".join((*shown, f"Today is {today}. Question: {literal(question, None)}"))
    system = "".join((files(__package__) / f"{name}.txt").read_text("utf-8") for name in ("system", attempt))
    return Request(system, (UserTurn(prompt),), max_tokens=1000)


def _text(reply: Reply) -> str:
    if reply.stop is not Stop.END_TURN:
        raise RetoldError(f"the model gave no answer ({reply.stop}); ask in other words")
    return reply.text.encode(errors="replace").decode()


def _checked(reply: str, lines: dict[str, _Line]) -> Answer:
    """An answer that cites nothing that the model was shown is no answer."""
    cited: dict[str, Citation] = {}

    def real_ones(brackets: re.Match[str]) -> str:
        refs = [ref for ref in re.findall(r"[mfi]\d+", brackets[1]) if ref in lines]
        cited.update({ref: _citation(ref, lines[ref].hit) for ref in refs})
        return f" [{', '.join(refs)}]" if refs else ""

    text = _BRACKETS.sub(real_ones, reply).strip()
    is_known = cited and not text.startswith(("UNKNOWN", "SEARCH:"))
    return Answer(known=True, answer=text, citations=(*cited.values(),)) if is_known else UNKNOWN


def _citation(ref: str, hit: MessageHit | FactHit | ItemHit) -> Citation:
    match hit:
        case MessageHit():
            quote = Quote(chat=hit.chat, message_id=hit.id, text=hit.text, sender=hit.sender, sent_at=hit.sent_at)
            return Citation(ref=ref, messages=(quote,))
        case FactHit():
            return Citation(ref=ref, messages=hit.quotes, fact=hit)
        case ItemHit():
            return Citation(ref=ref, messages=hit.quotes, item=hit)
