"""One line for a prompt from a fact, a relation, an item or a message. People's words stand as JSON strings."""

from collections.abc import Collection, Sequence

from retold.agents.memory import KnownFact, KnownItem, KnownRelation
from retold.agents.memory_text import literal
from retold.agents.recall.excerpts import excerpt
from retold.agents.recall.hits import MessageHit

_MAX_ITEM, _MAX_DESCRIPTION, _MAX_MEMBERS = 400, 200, 8


def tokens(text: str) -> int:
    """An estimate on the high side for English and Russian: no model's tokenizer is at hand."""
    return -(-len(text.encode()) // 3)


def fact_line(fact: KnownFact, owner: str | None = None) -> str:
    """With the name of its `owner`, it says who told it if only others have."""
    tellers = [quote.sender for quote in fact.quotes]
    hearsay = f" (says {literal(tellers[-1])})" if owner and tellers and owner not in tellers else ""
    start = "" if fact.observed else f" from {fact.valid_from}"
    end = f" until {fact.valid_until}" if fact.valid_until else ""
    return f"{fact.predicate} {literal(fact.value)}{start}{end}{hearsay}"


def facts_line(facts: Sequence[KnownFact], owner: str) -> str:
    """Values of one predicate."""
    return f"{facts[0].predicate} " + ", ".join(fact_line(fact, owner).partition(" ")[2] for fact in facts)


def relation_line(relation: KnownRelation, owner: str) -> str:
    others = sorted((m for m in relation.members if m.entity_id != owner), key=lambda member: not member.current)
    shown = [
        f"{literal(m.label) if m.label else m.role} {literal(m.name)}"
        + " (left)" * (relation.current and not m.current)
        for m in others[:_MAX_MEMBERS]
    ]
    shown += [f"{len(others) - _MAX_MEMBERS} more"] * (len(others) > _MAX_MEMBERS)
    return f"{'' if relation.current else 'past '}{relation.relation_type}: {', '.join(shown)}"


def item_line(item: KnownItem, owner: str | None = None, limit: int = _MAX_ITEM) -> str:
    """The day on which it was said is what its "tomorrow" counts from. Its entity is named unless that is `owner`."""
    whose = "" if item.entity_id == owner else f" of {literal(item.entity_name)}"
    notes = [
        "overdue" if item.overdue else item.status,
        item.date and f"dated {item.date}",
        *(
            f"{name} {literal(str(value))}"
            for name, value in item.properties.items()
            if not (name.endswith("_id") and name[:-3] in item.properties)
        ),
        f"said {item.first_said_at:%Y-%m-%d}",
    ]
    return f"{item.predicate}{whose} {literal(item.text, limit)} ({', '.join(filter(None, notes))})"


def message_line(hit: MessageHit, wanted: Collection[str], limit: int) -> str:
    """Cut around the wanted terms. What an attachment shows is nobody's own word, so it stands apart."""
    shown = (
        f" [attached {literal(attached.kind)}: {literal(about, _MAX_DESCRIPTION)}]"
        for attached in hit.attachments[:3]
        if (about := attached.description or attached.name)
    )
    return f"{literal(hit.sender)}: {literal(excerpt(hit.text, wanted, limit), None)}{''.join(shown)}"
