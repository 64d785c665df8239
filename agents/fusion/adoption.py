"""When someone with an id turns up: adopts the pending entity that was them, and asks about look-alikes."""

from datetime import datetime

from retold.agents import names
from retold.agents.fusion import keys, reviews
from retold.agents.fusion.entities import merge
from retold.agents.fusion.likeness import fully_alike, gender_fits, likeness_to
from retold.agents.fusion.namesakes import MAX_SHARING, Namesakes
from retold.agents.fusion.workspace import Workspace
from retold.agents.names import Likeness
from retold.schemas.claims import PERSON
from retold.schemas.rows import EntityRow

_MAX_QUESTIONS = 3


def welcome(work: Workspace, newcomer: EntityRow, chat: str | None, now: datetime) -> None:
    sharing = Namesakes(work, newcomer.kind)
    lookalikes = _lookalikes(work, newcomer, sharing)
    nearby = _named_in(work, newcomer, chat) if chat and newcomer.kind == PERSON else []
    unclaimed = [row for row in lookalikes if _unclaimed(work, row)]
    namesakes = [row for row in lookalikes if row.producer_id and _same_name(row, newcomer)]

    sure = [row for row in unclaimed if _shares_handle(row, newcomer)]
    named = [row for row in unclaimed if _same_name(row, newcomer)]
    if len(named) == 1 and not namesakes:
        sure += named
    if len(nearby) == 1 and _could_be_here(work, nearby[0], newcomer):
        sure += nearby
    for row in sure:
        if not reviews.kept_apart(work, row.entity_id, newcomer.entity_id):
            merge(work, row.entity_id, newcomer.entity_id, "adopted by the one who turned up")

    sharing.close_reviews(newcomer)
    if len(unclaimed) > MAX_SHARING:  # such as many people's sisters called Anna
        lookalikes = [row for row in lookalikes if not _unclaimed(work, row)]
    telling = [row for row in lookalikes if not sharing.too_common(row, newcomer)]
    if not (nearby or telling):
        return
    present = {scope for scope in newcomer.scopes if scope[0] == keys.PRESENT}
    doubtful = [
        row
        for row in {row.entity_id: row for row in (*nearby, *telling)}.values()
        if work.root(row.entity_id) != work.root(newcomer.entity_id)
        and present.isdisjoint(row.scopes)  # two senders in one chat are two people
        and not reviews.kept_apart(work, row.entity_id, newcomer.entity_id)
    ]
    for row in doubtful[:_MAX_QUESTIONS]:
        reviews.ask_if_same(work, row.entity_id, newcomer.entity_id, now)


def _lookalikes(work: Workspace, newcomer: EntityRow, sharing: Namesakes) -> list[EntityRow]:
    wanted = {keys.handle_key(handle) for handle in newcomer.handles if not sharing.is_common_handle(handle)}
    for alias in newcomer.aliases:
        wanted |= keys.selective_keys(alias, newcomer.kind)
    return [
        row
        for row in work.find(wanted)
        if row.entity_id != newcomer.entity_id
        and row.kind == newcomer.kind
        and row.status != "gone"
        and (
            _shares_handle(row, newcomer)
            or _same_name(row, newcomer)
            or names.likeness(row.name, newcomer.name) is Likeness.SAME
        )
    ]


def _named_in(work: Workspace, newcomer: EntityRow, chat: str) -> list[EntityRow]:
    if keys.scope(keys.PRESENT, chat) not in newcomer.scopes:
        return []
    wanted = {key for alias in newcomer.aliases for key in keys.word_keys(alias)}
    spoke_of = keys.scope(keys.NAMED_BY, newcomer.entity_id)  # whom they spoke of is someone else
    return [
        row
        for row in work.find_within(wanted, frozenset([keys.scope(keys.NAMED_IN, chat)]))
        if _unclaimed(work, row)
        and row.status != "gone"
        and spoke_of not in row.scopes
        and likeness_to(row.name, newcomer)
        and gender_fits(row.gender, newcomer)
    ]


def _could_be_here(work: Workspace, pending: EntityRow, newcomer: EntityRow) -> bool:
    """Anyone's sister may be an Anna, so a relative takes more than a first name."""
    called_so = any(names.likeness(pending.name, alias) is Likeness.SAME for alias in newcomer.aliases)
    if keys.FAMILY not in pending.scopes or called_so:
        return True
    relatives = {
        entity_id for _, placed in work.mentioning(pending.entity_id) for entity_id in placed.entities if entity_id
    }
    rows = (work.entity(entity_id) for entity_id in relatives - {pending.entity_id, newcomer.entity_id})
    return any(row and row.kind == PERSON and names.share_surname(row.name, newcomer.name) for row in rows)


def _unclaimed(work: Workspace, row: EntityRow) -> bool:
    return all(work.entities[member].producer_id is None for member in work.cluster(row.entity_id))


def _shares_handle(one: EntityRow, other: EntityRow) -> bool:
    return not set(map(keys.handle_key, one.handles)).isdisjoint(map(keys.handle_key, other.handles))


def _same_name(one: EntityRow, other: EntityRow) -> bool:
    if one.kind == PERSON:
        return any(fully_alike(alias, other) for alias in one.aliases)
    return not set(map(names.thing_key, one.aliases)).isdisjoint(map(names.thing_key, other.aliases))
