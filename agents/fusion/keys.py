"""The keys and scopes by which an entity is found without a scan."""

from bisect import insort
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from itertools import islice

from retold.agents import names
from retold.schemas import ids
from retold.schemas.claims import PERSON, Via
from retold.schemas.rows import EntityRow

ENTITIES_A_KEY = 50
"""A lookup gives no more for a key, or for a key within a scope. A name that so many share identifies nobody."""

_MAX_KEY = 200

# A scope's first letter says its kind. They are stored in the log, so these letters are fixed.
PRESENT, NAMED_IN, NAMED_BY, RELATED_TO, VIA, SAME_DAY, FAMILY = "pcbrtdf"


def scope(kind: str, *parts: str) -> str:
    return kind + ids.digest(kind, *parts)[:15]


def scopes_of(entity: EntityRow, kind: str) -> set[str]:
    return {scope for scope in entity.scopes if scope[0] == kind}


def via_scope(anchor_id: str, via: Via) -> str:
    """The scope of "Ivan's spouse" or "Ivan's cousin"."""
    if via.relation_type and via.role:
        return scope(VIA, anchor_id, via.relation_type, via.role)
    return scope(VIA, anchor_id, names.label_key(via.label))


def handle_key(handle: str) -> str:
    return "h:" + handle.lstrip("@").casefold()[:_MAX_KEY]


@lru_cache(maxsize=65536)
def exact_key(name: str, kind: str) -> str:
    return ("p:" if kind == PERSON else "o:") + names.thing_key(name)[:_MAX_KEY]


@lru_cache(maxsize=65536)
def word_keys(name: str) -> frozenset[str]:
    """Shared by alike names, and by many others: for use with scopes."""
    return frozenset("w:" + key[:_MAX_KEY] for key in names.index_keys(name))


@lru_cache(maxsize=65536)
def selective_keys(name: str, kind: str) -> frozenset[str]:
    """Few entities of a space share these."""
    full = names.full_keys(name) if kind == PERSON else ()
    return frozenset([exact_key(name, kind), *("f:" + key[:_MAX_KEY] for key in full)])


def entity_keys(entity: EntityRow) -> set[str]:
    keys = {handle_key(handle) for handle in entity.handles}
    keys.update(entity.scopes)
    for alias in entity.aliases:
        keys |= selective_keys(alias, entity.kind)
        if entity.kind == PERSON:
            keys |= word_keys(alias)
    return keys


class KeyIndex:
    """It only grows. Like the state, it gives the lowest ids, so that batches make no difference to which are found."""

    def __init__(self) -> None:
        self._ids: dict[str, list[str]] = defaultdict(list)
        self._keys: dict[str, set[str]] = defaultdict(set)

    def add(self, row: EntityRow) -> None:
        known = self._keys[row.entity_id]
        for key in entity_keys(row) - known:
            known.add(key)
            insort(self._ids[key], row.entity_id)

    def with_key(self, key: str, limit: int | None) -> list[str]:
        return self._ids.get(key, [])[:limit]

    def within(self, key: str, scopes: Collection[str]) -> list[str]:
        """The first of those that have the key, for each scope."""
        if len(with_key := self._ids.get(key, [])) <= ENTITIES_A_KEY:
            return [entity_id for entity_id in with_key if not self._keys[entity_id].isdisjoint(scopes)]
        found: list[str] = []
        for scope in scopes:
            fewer = min(with_key, self._ids.get(scope, []), key=len)
            both = (entity_id for entity_id in fewer if key in self._keys[entity_id] and scope in self._keys[entity_id])
            found += islice(both, ENTITIES_A_KEY)
        return found
