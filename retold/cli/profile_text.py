"""A profile as a person reads it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from retold.cli.output import table

if TYPE_CHECKING:
    from retold.agents.memory import KnownFact, KnownMember, KnownRelation, Profile, Quote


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
        relations = [each for each in profile.relations if each.current is current]
        ties = [(each.relation_type, others(each, profile.entity_id), each.relation_id * ids) for each in relations]
        yield from _section(title, ties, relations)
    if not (profile.facts or profile.history or profile.announced or profile.relations):
        yield from ("", "Nothing is known of them.")


def _section(title: str, rows: Sequence[Sequence[str]], items: "Sequence[KnownFact | KnownRelation]") -> Iterator[str]:
    if rows:
        yield from ("", title)
    for line, item in zip(table((), rows, "  "), items, strict=True):
        yield line
        yield from (f"      {each}" for each in map(quote_line, item.quotes))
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
    def seat(member: "KnownMember") -> str:
        dates = f", from {member.valid_from}" if member.valid_from else ""
        dates += f", until {member.valid_until}" if member.valid_until else ""
        return f"{member.name} ({member.label or member.role}{dates})"

    return ", ".join(seat(member) for member in relation.members if member.entity_id != entity_id)
