"""The `Memory` that an extractor is given: one space of the read models."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from threading import BoundedSemaphore

from pydantic import TypeAdapter

from retold.agents.memory import KnownEntity, Profile
from retold.projections.database import Database, column, scalar
from retold.projections.queries import entities
from retold.projections.queries.profiles import Lens, profiles
from retold.schemas.claims import Claim

FOR_A_PROMPT = Lens(facts=30, history=10, relations=20, quotes=False)
LATEST_CLAIMS = 10
_SECONDS_KEPT = 10

_CLAIM: TypeAdapter[Claim] = TypeAdapter(Claim)
# Many readers start at once. Beyond what the pool keeps, each would open a connection for one short query.
_TURNS = BoundedSemaphore(3)


class RecentProfiles:
    """A chat's windows ask for the same people in turn, and a profile costs more the more is known of them."""

    def __init__(self) -> None:
        self._read = lru_cache(maxsize=64)(_profiles)

    def of(self, database: Database, space: str, entity_ids: Sequence[str]) -> dict[str, Profile]:
        """Only fusion changes a profile, erasure included, and the clock, when an announced fact begins."""
        with database.connection() as connection:
            fused = scalar(connection, "SELECT through_seq FROM fused WHERE space = %s", space)
        state = fused, time.monotonic() // _SECONDS_KEPT
        return self._read(database, space, tuple(entity_ids), state) if fused else {}


def _profiles(database: Database, space: str, entity_ids: Sequence[str], state: object) -> dict[str, Profile]:
    with database.connection() as connection:
        return profiles(connection, space, entity_ids, FOR_A_PROMPT)


@dataclass(frozen=True)
class StoredMemory:
    database: Database
    space: str
    recent: RecentProfiles = field(default_factory=RecentProfiles)

    def profiles(self, entity_ids: Sequence[str]) -> dict[str, Profile]:
        with _TURNS:
            found = self.recent.of(self.database, self.space, sorted(entity_ids))
        return {each: found[each] for each in entity_ids if each in found}

    def find(self, name: str) -> Sequence[KnownEntity]:
        with self.database.connection() as connection:
            return entities.find(connection, self.space, name.encode(errors="replace").decode().replace("\0", ""))

    def latest_claims(self, chat: str) -> Sequence[Claim]:
        """Leaves out what has been edited away, deleted, erased or rejected since."""
        query = f"""
            SELECT c.item::text
            FROM (SELECT * FROM claims WHERE space = %s AND chat = %s AND run IS NOT NULL
                  ORDER BY seq DESC LIMIT {3 * LATEST_CLAIMS}) c,
                 LATERAL (SELECT * FROM messages WHERE space = c.space AND source = c.source OFFSET 0) m
            WHERE c.item IS NOT NULL AND m.deleted_at IS NULL AND m.revision = (c.origin ->> 'revision')::bigint
              AND coalesce((SELECT live FROM placements WHERE space = c.space AND claim_id = c.claim_id), true)
            ORDER BY c.seq DESC, c.claim_id DESC LIMIT {LATEST_CLAIMS}"""
        with _TURNS, self.database.connection() as connection:
            return [_CLAIM.validate_json(body) for body in reversed(column(connection, query, self.space, chat))]
