"""A name or a handle that many share is no sign of a duplicate."""

from collections.abc import Iterator

from retold.agents import names
from retold.agents.fusion import keys, reviews
from retold.agents.fusion.likeness import is_full
from retold.agents.fusion.workspace import Workspace
from retold.agents.names import Likeness
from retold.schemas.claims import PERSON
from retold.schemas.rows import EntityRow, ReviewKind

MAX_SHARING = 3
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

    def close_reviews(self, newcomer: EntityRow) -> None:
        """Closes the duplicate reviews that rest on a name or a handle which the newcomer has made common."""
        work = self._work
        alike = {
            alias
            for name in newcomer.aliases
            for row in self._with_name(name)
            for alias in row.aliases
            if self._alike(name, alias)
        }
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
            found = filter(self._counts, self._work.find([key]))
            self._handled[key] = [row for row in found if key in map(keys.handle_key, row.handles)]
        return self._handled[key]

    def _with_name(self, name: str) -> list[EntityRow]:
        if name not in self._named:
            found = filter(self._counts, self._work.find(keys.selective_keys(name, self._kind)))
            self._named[name] = [row for row in found if any(self._alike(name, alias) for alias in row.aliases)]
        return self._named[name]

    def _counts(self, row: EntityRow) -> bool:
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
