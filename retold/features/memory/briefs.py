"""What to know before a call with someone: what is open, what has changed, and what is coming."""

from typing import Annotated

from pydantic import Field

from retold.agents.memory import KnownFact, KnownItem, KnownRelation, Profile, Quote
from retold.features.arguments import EntityName
from retold.features.memory.people import ENTITIES
from retold.features.memory.search import promises_to
from retold.features.memory.viewers import View
from retold.features.operation import Call
from retold.projections.claims.space_settings import settings_of
from retold.projections.facts.entities import identities_of
from retold.projections.facts.profiles import ProfileOptions
from retold.projections.messages.conversations import last_sent
from retold.projections.queues.message_queue import unread_messages
from retold.projections.summaries.queries import Summary, summaries_for
from retold.schemas.base import Frozen

_LATELY, _LAST, _OPEN = 5, 5, 15
_SOCIAL = ("friendship", "acquaintance")


class Turn(Frozen):
    date: str
    predicate: str
    before: str | None
    after: str | None


class Brief(Frozen):
    profile: Profile
    summary: Summary | None
    open: Annotated[list[KnownItem], Field(description="Their promises, those made to them, and other open items")]
    coming: Annotated[list[KnownItem], Field(description="Plans whose date has not passed, then the latest with none")]
    happened: Annotated[list[KnownItem], Field(description="The latest events, decisions and closed items")]
    family: list[KnownRelation]
    friends: list[KnownRelation]
    work: list[KnownRelation]
    changes: list[Turn]  # the latest first
    last_messages: list[Quote]  # theirs, or for someone who never wrote, those that spoke of them
    last_talks: list[Summary]
    unread: int


@ENTITIES.route("GET /entities/{entity}/brief", example={"entity": "Ivan"})
def brief(call: Call, entity: EntityName) -> Brief:
    """Get what to know before meeting someone: what is open, what has changed and what is coming."""
    space = call.space
    with call.system.database.snapshot() as connection:
        view = View(connection, call)
        entity_id = view.entity_id(entity)
        profile = view.profile(entity_id, ProfileOptions(facts=30, history=20, relations=30, items=_OPEN), entity)
        promised = view.items().latest(promises_to(view, identities_of(connection, space, entity_id)), _OPEN)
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
    owed = [item for item in (*profile.items, *promised) if item.is_open and item.predicate != "plan"]
    plans = [item for item in profile.items if item.is_open and item.predicate == "plan" and not item.overdue]
    past = [
        item for item in profile.items if item.predicate in ("event", "decision") or (item.status and not item.is_open)
    ]
    return Brief(
        profile=profile,
        summary=next((summary for summary in summaries if summary.chat is None), None),
        open=sorted(owed, key=_soonest),
        coming=sorted(plans, key=_soonest)[: max(_LATELY, sum(bool(plan.date) for plan in plans))],
        happened=past[:_LATELY],
        family=family,
        friends=friends,
        work=[relation for relation in current if relation not in (*family, *friends)],
        changes=_changes(profile),
        last_messages=last,
        last_talks=[summary for summary in summaries if summary.chat is not None],
        unread=unread,
    )


def _soonest(item: KnownItem) -> tuple[bool, str]:
    """Those with no date keep their order."""
    return not item.date, item.date or ""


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
