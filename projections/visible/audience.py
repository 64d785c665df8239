"""What everyone in a chat may see, which is all that a model may be shown when it reads that chat."""

from collections.abc import Sequence

from retold.agents import names
from retold.agents.extraction.window import UNSHARED_CHATS
from retold.agents.memory import KnownEntity, Profile
from retold.projections.db.database import Connection, column, scalar
from retold.projections.facts import entities
from retold.projections.facts.profiles import ProfileOptions, profiles
from retold.projections.visible.bounds import Visibility, visibility_of
from retold.projections.visible.directory import visible_profile
from retold.projections.visible.memory import VisibleMemory
from retold.schemas import ids

_MOST_PEOPLE = 20  # a larger chat is taken to have no other in common


def visibility_in(connection: Connection, space: str, chat: str, writing: Sequence[str]) -> Visibility:
    people, own = set(writing), () if chat in UNSHARED_CHATS else (chat,)
    if own:
        query = f"""SELECT DISTINCT sender ->> 'id' FROM chat_senders WHERE space = %s AND chat = %s
                    AND coalesce(sender ->> 'role', 'user') = 'user' LIMIT {_MOST_PEOPLE + 1}"""
        people.update(ids.entity_id(space, sender_id) for sender_id in column(connection, query, space, chat))
    alone = Visibility(space, tuple(sorted(people)), own, (), together=True)
    if not 0 < len(people) <= _MOST_PEOPLE or (own and _is_all_there_is(connection, alone)):
        return alone
    views: list[Visibility] = []
    for person in alone.identities:
        views.append(visibility_of(connection, space, person, chat))
        if people <= set(views[-1].identities):
            return views[-1]
        if (shared := set(views[0].shared).intersection(*(view.shared for view in views))) <= set(own):
            return alone
    identities = {identity for view in views for identity in view.identities}
    return Visibility(space, tuple(sorted(identities)), tuple(sorted(shared)), (), together=True)


def _is_all_there_is(connection: Connection, visibility: Visibility) -> bool:
    """Whether the space has claims from one chat at most, and that one may be seen."""
    read = "FROM claims WHERE space = %s AND run IS NOT NULL"
    query = f"SELECT ARRAY[(SELECT min(chat) {read}), (SELECT max(chat) {read})]"
    first, last = scalar(connection, query, visibility.space, visibility.space)
    return bool(first == last and first in (None, *visibility.shared))


def visible_profiles(
    connection: Connection, visibility: Visibility, entity_ids: Sequence[str], options: ProfileOptions
) -> dict[str, Profile]:
    """As `profiles`, without those whom nothing visible names. The connection must be in a snapshot."""
    if _is_all_there_is(connection, visibility):
        return profiles(connection, visibility.space, entity_ids, options)
    memory = VisibleMemory(connection, visibility)
    return {entity_id: visible_profile(memory, entity_id, options, "") for entity_id in memory.entities(entity_ids)}


def find_visible(connection: Connection, visibility: Visibility, name: str) -> list[KnownEntity]:
    """As `entities.find`, by the names that may be seen."""
    found = [entity.entity_id for entity in entities.find(connection, visibility.space, name)]
    visible = (one.entity for one in VisibleMemory(connection, visibility).entities(found).values()) if found else ()
    return sorted((entity for entity in visible if _goes_by(entity, name)), key=lambda one: found.index(one.entity_id))


def _goes_by(entity: KnownEntity, name: str) -> bool:
    return any(names.likeness(name, one) or names.thing_key(name) == names.thing_key(one) for one in entity.aliases)


def visible_claim_ids(connection: Connection, visibility: Visibility, claim_ids: Sequence[str]) -> set[str]:
    query = f"""SELECT id FROM unnest(%(ids)s::text[]) id WHERE EXISTS (
                    SELECT FROM claims c WHERE space = %(space)s AND claim_id = id AND {visibility.claim} OFFSET 0)"""
    return {claim_id for (claim_id,) in connection.execute(query, visibility.parameters | {"ids": list(claim_ids)})}
