"""Hits, a brief and an answer, as a person reads them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from retold.cli.output import counted, table
from retold.cli.profile_text import others, period, quote_line

if TYPE_CHECKING:
    from retold.agents.answering.answer import Answer
    from retold.agents.recall.hits import Recalled
    from retold.features.memory.brief import Brief

_MAX_TEXT = 400


def _line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _MAX_TEXT else line[:_MAX_TEXT] + "…"


def _indented(text: str) -> list[str]:
    return [f"    {line}" for line in text.split("\n")]


def recalled_lines(found: "Recalled") -> Iterator[str]:
    if found.facts:
        yield "Facts"
        yield from table((), [(hit.entity_name, hit.predicate, hit.value, period(hit)) for hit in found.facts], "  ")
    if found.messages:
        yield "Messages"
    for hit in found.messages:
        yield from (f"  {hit.sent_at:%Y-%m-%d %H:%M}  {hit.sender}  ({hit.chat} #{hit.id})", f"      {_line(hit.text)}")
    if not (found.facts or found.messages):
        yield "Nothing found."


def brief_lines(brief: "Brief") -> Iterator[str]:
    profile = brief.profile
    yield profile.name
    if brief.summary and brief.summary.method == "model":  # an extractive one would repeat what follows
        yield _line(brief.summary.text)
    ties = {"Family": brief.family, "Friends": brief.friends, "Work": brief.work}
    sections = {
        "Who they are": table((), [(fact.predicate, fact.value, period(fact)) for fact in profile.facts]),
        **{title: [others(each, profile.entity_id) for each in relations] for title, relations in ties.items()},
        "What has changed": table(
            (), [(t.date, t.predicate, f"{t.before or ''} → {t.after or '(ended)'}".strip()) for t in brief.changes]
        ),
        "Last talks": [
            line
            for talk in brief.last_talks
            for line in (f"{talk.last_sent_at:%Y-%m-%d} in {talk.chat} ({talk.method})", *_indented(talk.text))
        ],
        "Last messages": [f"{m.sent_at:%Y-%m-%d}  {m.sender}: {_line(m.text)}" for m in brief.last_messages],
    }
    for title, lines in sections.items():
        yield from ("", title, *(f"  {line}" for line in lines)) if lines else ()
    if brief.unread:
        yield from ("", f"Not yet read: {counted(brief.unread, 'message')}.")


def answer_lines(found: "Answer") -> Iterator[str]:
    yield from found.answer.splitlines()
    for each in found.citations:
        if fact := each.fact:
            yield f"  [{each.ref}] {fact.entity_name}: {fact.predicate} {fact.value} ({fact.source})"
        yield from (f"  [{each.ref}] {quote_line(quote)} ({quote.chat} #{quote.message_id})" for quote in each.messages)
