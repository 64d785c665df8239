"""Profiles, hits, briefs and answers, as a person reads them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from retold.cli.output import counted, table

if TYPE_CHECKING:
    from retold.agents.answering.answer import Answer
    from retold.agents.memory import KnownFact, KnownItem, KnownMember, KnownRelation, Profile, Quote
    from retold.agents.recall.hits import Recalled
    from retold.features.memory.briefs import Brief

_MAX_TEXT, _IN_MIND = 400, 6


def profile_lines(profile: "Profile", *, ids: bool = False, dated: bool = False) -> Iterator[str]:
    aliases = [alias for alias in profile.aliases if alias != profile.name]
    yield f"{profile.name}  ({'pending ' * (profile.status == 'pending')}{profile.kind} {profile.entity_id})"
    if aliases:
        yield f"also called {', '.join(aliases)}"
    for title, facts in (
        ("Facts at that time" if dated else "Current facts", profile.facts),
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
    for title, is_open in (("Open items", True), ("Other items", False)):
        items = [item for item in profile.items if item.is_open is is_open]
        yield from _section(title, [(*item_row(item), item.item_id * ids) for item in items], items)
    if not (profile.facts or profile.history or profile.announced or profile.relations or profile.items):
        yield from ("", "Nothing is known of them.")


def item_row(item: "KnownItem") -> tuple[str, str, str, str]:
    return item.predicate, "overdue" if item.overdue else item.status or "", item.date or "", _line(item.text)


def _section(
    title: str, rows: Sequence[Sequence[str]], items: "Sequence[KnownFact | KnownRelation | KnownItem]"
) -> Iterator[str]:
    if rows:
        yield from ("", title)
    for line, item in zip(table((), rows, "  "), items, strict=True):
        yield line
        for quote in item.quotes:  # an item's text is often the very sentence
            is_repeat = quote.text == getattr(item, "text", None)
            yield f"      — {quote.sender}, {quote.sent_at:%Y-%m-%d}" if is_repeat else f"      {quote_line(quote)}"
        if item.quote_expired:
            yield "      its quote has expired"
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
        what = member.label or member.role
        is_unnamed = member.name.startswith(f"{what} (")  # "mother (Emi)" says it already
        return f"{what}{dates}" if is_unnamed else f"{member.name} ({what}{dates})"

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
    if found.items:
        yield from ("Items", *table((), [(hit.entity_name, *item_row(hit)) for hit in found.items], "  "))
    if found.messages:
        yield "Messages"
    for hit in found.messages:
        yield from (f"  {hit.sent_at:%Y-%m-%d %H:%M}  {hit.sender}  ({hit.chat} #{hit.id})", f"      {_line(hit.text)}")
        yield from (f"      [{one.kind}] {_line(one.description or one.name or '')}" for one in hit.attachments)
    if not (found.facts or found.items or found.messages):
        yield "Nothing found."


def brief_lines(brief: "Brief") -> Iterator[str]:
    def listed(items: "Iterable[KnownItem]") -> Iterable[str]:
        whose = {profile.entity_id: ""}
        rows = ((item, *item_row(item)) for item in items)
        return table(
            (),
            [(date, status, whose.get(i.entity_id, f"{i.entity_name}: ") + text) for i, _, status, date, text in rows],
        )

    profile = brief.profile
    yield profile.name
    if brief.summary and brief.summary.method == "model":  # an extractive one would repeat what follows
        yield _line(brief.summary.text)
    values: dict[str, list[str]] = {}
    for fact in profile.facts:
        values.setdefault(fact.predicate, []).append(fact.value)
    groups = {"family": brief.family, "friends": brief.friends, "work": brief.work}
    values |= {title: [others(r, profile.entity_id) for r in group] for title, group in groups.items() if group}
    changes = [(t.date, t.predicate, f"{t.before or ''} → {t.after or '(ended)'}".strip()) for t in brief.changes]
    sections = {
        "Open": listed(brief.open),
        "Coming": listed(brief.coming),
        "What has changed": [*table((), changes), *listed(brief.happened)],
        "Keep in mind": [_line(i.text) for i in profile.items if i.predicate in ("health", "preference")][:_IN_MIND],
        "Who they are": table((), [(name, _line(", ".join(group))) for name, group in values.items()]),
        "Last talks": [
            line
            for talk in brief.last_talks
            for line in (f"{talk.last_sent_at:%Y-%m-%d} in {talk.chat} ({talk.method})", *_indented(talk.text))
        ],
    }
    if not (brief.last_talks or profile.items):
        sections["Last messages"] = [f"{m.sent_at:%Y-%m-%d}  {m.sender}: {_line(m.text)}" for m in brief.last_messages]
    for title, lines in sections.items():
        if indented := [f"  {line}" for line in lines]:
            yield from ("", title, *indented)
    if brief.unread:
        yield from ("", f"Not yet read: {counted(brief.unread, 'message')}.")


def answer_lines(found: "Answer") -> Iterator[str]:
    yield from found.answer.splitlines()
    for citation in found.citations:
        if fact := citation.fact:
            yield f"  [{citation.ref}] {fact.entity_name}: {fact.predicate} {fact.value} ({fact.source})"
        if item := citation.item:
            yield f"  [{citation.ref}] {item.entity_name}: {' '.join(filter(None, item_row(item)))}"
        yield from (
            f"  [{citation.ref}] {quote_line(quote)} ({quote.chat} #{quote.message_id})" for quote in citation.messages
        )
