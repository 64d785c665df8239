"""Profiles, hits, briefs and answers, as a person reads them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from retold.cli.output import counted, table

if TYPE_CHECKING:
    from retold.agents.answering.answer import Answer
    from retold.agents.memory import KnownFact, KnownMember, KnownRelation, Profile, Quote
    from retold.agents.recall.hits import Recalled
    from retold.features.memory.people import Brief

_MAX_TEXT = 400


def profile_lines(profile: "Profile", *, ids: bool = False) -> Iterator[str]:
    aliases = [alias for alias in profile.aliases if alias != profile.name]
    yield f"{profile.name}  ({'pending ' * (profile.status == 'pending')}{profile.kind} {profile.entity_id})"
    if aliases:
        yield f"also called {', '.join(aliases)}"
    for title, facts in (
        ("Current facts", profile.facts),
        ("Announced", profile.announced),
        ("History", profile.history),
    ):
        rows = [
            (fact.predicate, fact.value, period(fact), f"{fact.confidence:.0%}", fact.fact_id * ids) for fact in facts
        ]
        yield from _section(title, rows, facts)
    for title, current in (("Relations", True), ("Past and announced relations", False)):
        relations = [relation for relation in profile.relations if relation.current is current]
        cells = [
            (relation.relation_type, others(relation, profile.entity_id), relation.relation_id * ids)
            for relation in relations
        ]
        yield from _section(title, cells, relations)
    if not (profile.facts or profile.history or profile.announced or profile.relations):
        yield from ("", "Nothing is known of them.")


def _section(title: str, rows: Sequence[Sequence[str]], items: "Sequence[KnownFact | KnownRelation]") -> Iterator[str]:
    if rows:
        yield from ("", title)
    for line, item in zip(table((), rows, "  "), items, strict=True):
        yield line
        yield from (f"      {quoted}" for quoted in map(quote_line, item.quotes))
        if item.source != "extracted":
            yield f"      {'set by hand' if item.source == 'manual' else 'imported'}"


def quote_line(quote: "Quote") -> str:
    return f"“{quote.text}” — {quote.sender}, {quote.sent_at:%Y-%m-%d}"


def period(fact: "KnownFact") -> str:
    if fact.valid_until:
        unknown_start = fact.observed and fact.valid_from >= fact.valid_until
        return f"until {fact.valid_until}" if unknown_start else f"{fact.valid_from} to {fact.valid_until}"
    return f"{'known since' if fact.observed else 'from'} {fact.valid_from}"


def others(relation: "KnownRelation", entity_id: str) -> str:
    def described(member: "KnownMember") -> str:
        dates = f", from {member.valid_from}" if member.valid_from else ""
        dates += f", until {member.valid_until}" if member.valid_until else ""
        return f"{member.name} ({member.label or member.role}{dates})"

    return ", ".join(described(member) for member in relation.members if member.entity_id != entity_id)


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
    groups = {"Family": brief.family, "Friends": brief.friends, "Work": brief.work}
    sections = {
        "Who they are": table((), [(fact.predicate, fact.value, period(fact)) for fact in profile.facts]),
        **{
            title: [others(relation, profile.entity_id) for relation in relations]
            for title, relations in groups.items()
        },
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
    for citation in found.citations:
        if fact := citation.fact:
            yield f"  [{citation.ref}] {fact.entity_name}: {fact.predicate} {fact.value} ({fact.source})"
        yield from (
            f"  [{citation.ref}] {quote_line(quote)} ({quote.chat} #{quote.message_id})" for quote in citation.messages
        )
