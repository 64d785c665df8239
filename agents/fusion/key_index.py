"""The ids of a batch's entities by key, found in a time that doesn't grow with how many share a key."""

from bisect import insort
from collections import defaultdict
from collections.abc import Collection
from itertools import islice

from retold.agents.fusion.keys import ENTITIES_A_KEY, entity_keys
from retold.schemas.rows import EntityRow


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
