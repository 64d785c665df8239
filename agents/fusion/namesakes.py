"""When someone with an id turns up: merges the pending entity that was them, and asks about their namesakes."""

from collections.abc import Iterator, Set
from datetime import datetime

from retold.agents import names
from retold.agents.fusion import keys, reviews
from retold.agents.fusion.candidates import fully_alike, gender_fits, is_full, likeness_to
from retold.agents.fusion.entities import merge
from retold.agents.fusion.workspace import Workspace
from retold.agents.names import Likeness
from retold.schemas.claims import PERSON
from retold.schemas.rows import EntityRow, ReviewKind

MAX_SHARING = 3
"""A name or a handle that more share is no sign of a duplicate."""
_MAX_QUESTIONS = 3
_CONTACTS = ("phone", "email")


class Namesakes:
    """Counts the entities of one kind that share a name or a handle. It remembers counts, so keep it briefly."""

    def __init__(self, work: Workspace, kind: str) -> None:
        self._work, self._kind = work, kind
        self._named: dict[str, list[EntityRow]] = {}
        self._handled: dict[str, list[EntityRow]] = {}

    def too_common(self, one: EntityRow, other: EntityRow) -> bool:
        """Whether they share a name or a handle, and each that they share is common."""
        return set(self._shared(one, other)) == {True}

    def is_common_handle(self, handle: str) -> bool:
        return _are_many(self._with_handle(handle))

    def close_reviews(self, newcomer: EntityRow, new_names: Set[str]) -> None:
        """Closes the duplicate reviews that rest on a name or a handle which the newcomer has made common."""
        work = self._work
        others = ((name, row) for name in new_names for row in self._with_name(name))
        pairs = ((name, alias) for name, row in others if row.entity_id != newcomer.entity_id for alias in row.aliases)
        alike = {*new_names, *(alias for name, alias in pairs if self._alike(name, alias))}
        groups = [*map(self._with_name, sorted(alike)), *map(self._with_handle, newcomer.handles)]
        for review in work.reviews_of([row.entity_id for rows in groups if _are_many(rows) for row in rows]):
            if review.kind is ReviewKind.DUPLICATE and review.status == "open" and review.entity_id:
                one, other = work.entities[review.entity_id], work.entity(review.candidate_ids[0])
                if other and self.too_common(one, other) and not _linked(work, one, other):
                    reviews.resolve(work, review)

    def _shared(self, one: EntityRow, other: EntityRow) -> Iterator[bool]:
        """For each name or handle that they share, whether it is common."""
        theirs = set(map(keys.handle_key, other.handles))
        for handle in one.handles:
            if keys.handle_key(handle) in theirs:
                yield self.is_common_handle(handle)
        for name in one.aliases:
            for alias in other.aliases:
                if self._alike(name, alias):
                    yield _are_many(self._with_name(name)) or _are_many(self._with_name(alias))

    def _with_handle(self, handle: str) -> list[EntityRow]:
        if (key := keys.handle_key(handle)) not in self._handled:
            found = filter(self.counts, self._work.find([key]))
            self._handled[key] = [row for row in found if key in map(keys.handle_key, row.handles)]
        return self._handled[key]

    def _with_name(self, name: str) -> list[EntityRow]:
        if name not in self._named:
            found = filter(self.counts, self._work.find(keys.selective_keys(name, self._kind)))
            self._named[name] = [
                row for row in found if name in row.aliases or any(self._alike(name, alias) for alias in row.aliases)
            ]
        return self._named[name]

    def counts(self, row: EntityRow) -> bool:
        return row.kind == self._kind and row.status != "gone"

    def _alike(self, name: str, other: str) -> bool:
        if self._kind != PERSON:
            return names.thing_key(name) == names.thing_key(other)
        likeness = names.likeness(name, other)
        return likeness is Likeness.SAME or (bool(likeness) and is_full(name) and is_full(other))


def _are_many(rows: list[EntityRow]) -> bool:
    """Only ids count, unless there are more rows than a lookup gives."""
    return len(rows) >= keys.ENTITIES_A_KEY or sum(row.producer_id is not None for row in rows) > MAX_SHARING


def _linked(work: Workspace, one: EntityRow, other: EntityRow) -> bool:
    """Whether they share a phone or an email, or the first is pending and was named in a chat of the other's."""
    if one.status == "pending":
        chats = (entry.origin.chat for entry, _ in work.mentioning(one.entity_id))
        if any(chat and keys.scope(keys.PRESENT, chat) in other.scopes for chat in chats):
            return True
    return not _contacts(work, one).isdisjoint(_contacts(work, other))


def _contacts(work: Workspace, row: EntityRow) -> set[str]:
    work.load_subjects((row.entity_id, predicate) for predicate in _CONTACTS)
    facts = (fact for predicate in _CONTACTS for fact in work.facts_on(row.entity_id, predicate))
    return {fact.value for fact in facts if fact.status == "accepted" and fact.valid_until is None}


def match_newcomer(work: Workspace, newcomer: EntityRow, new_names: Set[str], chat: str | None, now: datetime) -> None:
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

    sharing.close_reviews(newcomer, new_names)
    if len(unclaimed) > MAX_SHARING:  # such as many people's sisters called Anna
        lookalikes = [row for row in lookalikes if not _unclaimed(work, row)]
    telling = [row for row in lookalikes if not sharing.too_common(row, newcomer)]
    if not (nearby or telling):
        return
    present = keys.scopes_of(newcomer, keys.PRESENT)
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
    others = (row for row in work.find(wanted) if row.entity_id != newcomer.entity_id and sharing.counts(row))
    return [
        row
        for row in others
        if _shares_handle(row, newcomer)
        or _same_name(row, newcomer)
        or names.likeness(row.name, newcomer.name) is Likeness.SAME
    ]


def _named_in(work: Workspace, newcomer: EntityRow, chat: str) -> list[EntityRow]:
    if keys.scope(keys.PRESENT, chat) not in newcomer.scopes:
        return []
    wanted = {key for alias in newcomer.aliases for key in keys.word_keys(alias)}
    spoke_of = keys.scope(keys.NAMED_BY, newcomer.entity_id)  # whom they spoke of is someone else
    found = work.find_within(wanted, frozenset([keys.scope(keys.NAMED_IN, chat)]))
    pending = (row for row in found if _unclaimed(work, row) and row.status != "gone" and spoke_of not in row.scopes)
    return [row for row in pending if likeness_to(row.name, newcomer) and gender_fits(row.gender, newcomer)]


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
