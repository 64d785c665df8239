"""What to know of someone before a meeting."""

from retold.agents.memory import KnownFact, KnownRelation, Profile, Quote
from retold.projections.claims.space_settings import settings_of
from retold.projections.facts.entities import the_one
from retold.projections.facts.profiles import Lens, profiles
from retold.projections.messages.rows import HEADER, quote_of
from retold.projections.summaries.queries import Summary, summaries_for
from retold.schemas.base import Frozen
from retold.streams.stages.extraction.queue import unread_messages
from retold.system import System

_LATELY, _LAST = 5, 5
_SOCIAL = ("friendship", "acquaintance")


class Turn(Frozen):
    date: str
    predicate: str
    before: str | None
    after: str | None


class Brief(Frozen):
    profile: Profile
    summary: Summary | None
    family: list[KnownRelation]
    friends: list[KnownRelation]
    work: list[KnownRelation]
    changes: list[Turn]  # the latest first
    last_messages: list[Quote]  # theirs, or for someone who never wrote, those that spoke of them
    last_talks: list[Summary]
    unread: int


def brief(system: System, space: str, name: str) -> Brief:
    with system.database.snapshot() as connection:
        entity_id = the_one(connection, space, name).entity_id
        profile = profiles(connection, space, [entity_id], Lens(facts=30, history=20, relations=30))[entity_id]
        rows = connection.execute(
            f"""SELECT m.text, {HEADER} FROM entities e,
                LATERAL (
                    SELECT * FROM messages WHERE space = e.space AND sender_id = e.entity_id AND deleted_at IS NULL
                    ORDER BY sent_at DESC, seq DESC LIMIT {_LAST}) m
                WHERE e.space = %s AND e.root_id = %s ORDER BY m.sent_at, m.seq""",
            (space, entity_id),
        )
        sent = [quote_of(*row) for row in rows]
        said = {quote for fact in (*profile.facts, *profile.history) for quote in fact.quotes}
        last = (sent or sorted(said, key=lambda quote: quote.sent_at))[-_LAST:]
        summaries = summaries_for(connection, space, entity_id, sorted({each.chat for each in sent}), 2)
        kinds = settings_of(connection, [space])[space].ontology.relations
        unread = unread_messages(connection, space)
    current = [each for each in profile.relations if each.current]
    family = [each for each in current if each.relation_type in kinds and kinds[each.relation_type].family]
    friends = [each for each in current if each.relation_type in _SOCIAL]
    return Brief(
        profile=profile,
        summary=next((each for each in summaries if each.chat is None), None),
        family=family,
        friends=friends,
        work=[each for each in current if each not in (*family, *friends)],
        changes=_changes(profile),
        last_messages=last,
        last_talks=[each for each in summaries if each.chat is not None],
        unread=unread,
    )


def _changes(profile: Profile) -> list[Turn]:
    """Values that ended, and those that were said to begin on some date. Merely hearing of one is no change."""
    facts = (*profile.facts, *profile.announced, *profile.history)
    turns, successors = [], set[KnownFact | None]()
    for old in (fact for fact in facts if fact.valid_until):
        new = next(
            (f for f in facts if f is not old and (f.predicate, f.valid_from) == (old.predicate, old.valid_until)), None
        )
        successors.add(new)
        turns.append(
            Turn(
                date=old.valid_until or "", predicate=old.predicate, before=old.value, after=new.value if new else None
            )
        )
    begun = (fact for fact in facts if not fact.observed and fact not in successors)
    turns += [Turn(date=fact.valid_from, predicate=fact.predicate, before=None, after=fact.value) for fact in begun]
    return sorted(turns, key=lambda turn: turn.date, reverse=True)[:_LATELY]
