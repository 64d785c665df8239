"""Writes memory as prompt text, in which nothing that a person said can pass for the prompt's own words."""

import json
from collections.abc import Callable

from retold.agents.memory import KnownEntity, KnownFact, KnownMember, KnownRelation, Profile
from retold.schemas.claims import PERSON

MAX_FACTS = 20
MAX_PAST_FACTS = 10
MAX_ANNOUNCED = 5
MAX_RELATIONS = 15
MAX_MEMBERS = 12
MAX_ALIASES = 5
MAX_PHRASE = 80

RefOf = Callable[[str, str], str]
"""Given an entity's id and name, the id to show for it."""

_encode = json.JSONEncoder(ensure_ascii=False).encode


def literal(text: str, limit: int | None = MAX_PHRASE) -> str:
    """A JSON string on one line, cut at `limit` characters."""
    if limit and len(text) > limit:
        text = text[:limit] + "…"
    # JSON leaves these three line breaks as they are.
    return _encode(text).replace("\x85", r"\u0085").replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")


def entity_text(entity: KnownEntity, ref: str) -> str:
    """One line: `e2 "Maria" aka "Masha" (pending)`."""
    aliases = [literal(alias) for alias in entity.aliases if alias != entity.name][:MAX_ALIASES]
    notes = [note for note in (entity.kind, entity.status) if note not in (PERSON, "active")]
    line = f"{ref} {literal(entity.name)}"
    if aliases:
        line += f" aka {', '.join(aliases)}"
    return f"{line} ({', '.join(notes)})" if notes else line


def profile_text(profile: Profile, ref_of: RefOf = lambda entity_id, _: entity_id) -> str:
    heading = entity_text(profile, ref_of(profile.entity_id, profile.name))
    return "\n".join([heading, *profile_lines(profile, ref_of)])


def profile_lines(profile: Profile, ref_of: RefOf) -> list[str]:
    """An indented line for each fact and relation, up to the caps."""
    relations = sorted(profile.relations, key=lambda relation: not relation.current)
    lines = [fact_text(fact) for fact in profile.facts[:MAX_FACTS]]
    if len(profile.facts) > MAX_FACTS:
        lines.append("(more facts not shown)")
    lines += [f"announced {fact_text(fact)}" for fact in profile.announced[:MAX_ANNOUNCED]]
    lines += [f"past {fact_text(fact)}" for fact in profile.history[:MAX_PAST_FACTS]]
    lines += [relation_text(relation, profile.entity_id, ref_of) for relation in relations[:MAX_RELATIONS]]
    return [f"  {line}" for line in lines]


def fact_text(fact: KnownFact) -> str:
    start = f"said {fact.valid_from[:10]}" if fact.observed else f"from {fact.valid_from}"
    end = f" until {fact.valid_until[:10]}" if fact.valid_until else ""
    return f"{fact.predicate} {literal(fact.value)} {start}{end}"


def relation_text(relation: KnownRelation, owner: str, ref_of: RefOf) -> str:
    own_role = next((f" as {m.role}" for m in relation.members if m.entity_id == owner), "")
    others = sorted((m for m in relation.members if m.entity_id != owner), key=lambda m: not m.current)
    shown = [_member(member, ref_of) for member in others[:MAX_MEMBERS]]
    if len(others) > MAX_MEMBERS:
        shown.append(f"{len(others) - MAX_MEMBERS} more")
    return f"{'' if relation.current else 'past '}{relation.relation_type}{own_role}: {'; '.join(shown)}"


def _member(member: KnownMember, ref_of: RefOf) -> str:
    text = f"{member.role} {ref_of(member.entity_id, member.name)} {literal(member.name)}"
    if member.label:
        text += f" called {literal(member.label)}"
    return text if member.current else f"{text} (left)"
