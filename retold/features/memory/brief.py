"""What to know of someone before a meeting."""

from retold.agents.memory import KnownFact, KnownRelation, Profile, Quote
from retold.features.arguments import EntityName
from retold.features.memory.people import ENTITIES
from retold.features.operation import Call
from retold.projections.claims.space_settings import settings_of
from retold.projections.facts.entities import the_one
from retold.projections.facts.profiles import Lens, profiles
from retold.projections.messages.conversations import last_sent
from retold.projections.summaries.queries import Summary, summaries_for
from retold.schemas.base import Frozen
from retold.streams.stages.extraction.queue import unread_messages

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


@ENTITIES.route("GET /entities/{entity}/brief", example={"entity": "Ivan"})
def brief(call: Call, entity: EntityName) -> Brief:
    """Get what to know before meeting someone: family, work, recent changes and last messages."""
    space = call.space
    with call.system.database.snapshot() as connection:
        entity_id = the_one(connection, space, entity).entity_id
        profile = profiles(connection, space, [entity_id], Lens(facts=30, history=20, relations=30))[entity_id]
        sent = last_sent(connection, space, entity_id, _LAST)
        said = {quote for fact in (*profile.facts, *profile.history) for quote in fact.quotes}
        last = (sent or sorted(said, key=lambda quote: quote.sent_at))[-_LAST:]
        summaries = summaries_for(connection, space, entity_id, sorted({quote.chat for quote in sent}), 2)
        kinds = settings_of(connection, [space])[space].ontology.relations
        unread = unread_messages(connection, space)
    current = [relation for relation in profile.relations if relation.current]
    family = [
        relation for relation in current if relation.relation_type in kinds and kinds[relation.relation_type].family
    ]
    friends = [relation for relation in current if relation.relation_type in _SOCIAL]
    return Brief(
        profile=profile,
        summary=next((summary for summary in summaries if summary.chat is None), None),
        family=family,
        friends=friends,
        work=[relation for relation in current if relation not in (*family, *friends)],
        changes=_changes(profile),
        last_messages=last,
        last_talks=[summary for summary in summaries if summary.chat is not None],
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
        after = new.value if new else None
        turns.append(Turn(date=old.valid_until or "", predicate=old.predicate, before=old.value, after=after))
    begun = (fact for fact in facts if not fact.observed and fact not in successors)
    turns += [Turn(date=fact.valid_from, predicate=fact.predicate, before=None, after=fact.value) for fact in begun]
    return sorted(turns, key=lambda turn: turn.date, reverse=True)[:_LATELY]
