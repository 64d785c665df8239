"""An entity's profile as one person may see it."""

from collections.abc import Collection
from typing import Any

import orjson

from retold.agents.memory import KnownEntity, Profile, Quote
from retold.projections.facts.profiles import Lens, ProfileReader, first_and_latest_quotes
from retold.projections.visible.memory import VisibleMemory
from retold.schemas.claims import PERSON
from retold.schemas.errors import InvalidInput
from retold.schemas.rows import RelationRow


def visible_profile(memory: VisibleMemory, entity_id: str, lens: Lens, unknown_as: str) -> Profile:
    """`unknown_as` is the name for someone whom nothing visible names, or whom the memory has not met."""
    if lens.known_at:
        raise InvalidInput("known_at is only for the owner of the whole space; leave it out, or use as_of")
    if not (cluster := memory.cluster(entity_id)):
        return Profile(entity_id=entity_id, name=unknown_as, kind=PERSON)
    root = cluster[0].root_id
    reader = _VisibleReader(memory, root, lens)
    found = memory.entities([root]).get(root)
    return reader.profile(found.entity if found else KnownEntity(entity_id=root, name=unknown_as, kind=cluster[0].kind))


class _VisibleReader(ProfileReader):
    """Reads the stored facts of timelines in which nothing is hidden, and for the others the ones worked out again."""

    def __init__(self, memory: VisibleMemory, root: str, lens: Lens) -> None:
        identities = [row.entity_id for row in memory.cluster(root)]
        super().__init__(memory.connection, memory.visibility.space, identities, lens)
        self._memory, topics = memory, memory.topics([root])
        self._relations, self._differing = memory.relations(topics), memory.differing(topics)
        self._facts = [row.model_dump() | {"space": self._space} for row in memory.facts(self._differing)]
        memory.entities([root, *(member.entity_id for row in self._relations for member in row.members)])

    def _as_known(self, kind: str) -> str:
        return """(SELECT * FROM facts WHERE predicate <> ALL (%(differing)s::text[])
                   UNION ALL SELECT * FROM json_populate_recordset(NULL::facts, %(visible)s::json))"""

    def _rows(self, query: str, **more: object) -> list[dict[str, Any]]:
        differing = [topic for _, topic in self._differing]
        return super()._rows(query, differing=differing, visible=orjson.dumps(self._facts).decode(), **more)

    def _relation_rows(self) -> list[RelationRow]:
        return self._relations

    def _names(self, entity_ids: Collection[str]) -> dict[str, str]:
        return self._memory.names(entity_ids)

    def _quotes(self, target_ids: list[str]) -> dict[str, list[Quote]]:
        evidence = self._memory.evidence
        quotes = super()._quotes([each for each in target_ids if each not in evidence])
        targets = {entry.claim_id: each for each in target_ids for entry in evidence.get(each, ())}
        quotes.update(first_and_latest_quotes(self._connection, self._space, targets if self._lens.quotes else {}))
        return quotes
