"""The `Memory` that an extractor is given: one space of the read models."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import BoundedSemaphore
from typing import NamedTuple

from pydantic import TypeAdapter

from retold.agents.fusion.state import Entry
from retold.agents.memory import KnownEntity, Profile
from retold.projections.claims.item_claims import item_claims
from retold.projections.db.database import Database, column
from retold.projections.facts import entities
from retold.projections.facts.profiles import ProfileOptions, profiles
from retold.schemas.claims import Claim

FOR_A_PROMPT = ProfileOptions(facts=30, history=10, relations=20, quotes=False)
LATEST_CLAIMS = 10
_CACHE_SECONDS, _CACHED_PEOPLE = 5, 500

_CLAIM: TypeAdapter[Claim] = TypeAdapter(Claim)
# Many readers start at once. Beyond what the pool keeps, each would open a connection for one short query.
_READERS = BoundedSemaphore(3)


class _Cached(NamedTuple):
    profile: Profile
    fused: int
    erasures: int
    read_at: float

    def is_fresh(self, fused: int, erasures: int) -> bool:
        """One that fills its place in a prompt is costly to rank, and may lag a little, as fusion itself does."""
        age, is_full = time.monotonic() - self.read_at, len(self.profile.facts) == FOR_A_PROMPT.facts
        return age < _CACHE_SECONDS and erasures == self.erasures and (is_full or fused == self.fused)


class RecentProfiles:
    """A chat's windows ask for the same people in turn, and a profile costs more the more is known of them."""

    def __init__(self) -> None:
        self._cached: dict[tuple[str, str], _Cached] = {}

    def of(self, database: Database, space: str, entity_ids: Sequence[str]) -> dict[str, Profile]:
        """Only fusion changes a profile, erasure included, and the clock, when an announced fact begins."""
        query = """SELECT through_seq, (SELECT count(*) + count(completed_at) FROM erasures WHERE space = f.space)
                   FROM fused f WHERE space = %s"""
        with database.connection() as connection:
            if (state := connection.execute(query, (space,)).fetchone()) is None:
                return {}
            cached = {entity_id: self._cached.get((space, entity_id)) for entity_id in entity_ids}
            found = {
                entity_id: entry.profile for entity_id, entry in cached.items() if entry and entry.is_fresh(*state)
            }
            wanted = [entity_id for entity_id in entity_ids if entity_id not in found]
            read = profiles(connection, space, wanted, FOR_A_PROMPT) if wanted else {}
        if len(self._cached) > _CACHED_PEOPLE:
            self._cached = {}
        for entity_id, profile in read.items():
            self._cached[space, entity_id] = _Cached(profile, state[0], state[1], time.monotonic())
        return found | read


@dataclass(frozen=True)
class StoredMemory:
    database: Database
    space: str
    recent: RecentProfiles = field(default_factory=RecentProfiles)
    run: str | None = None  # that is reading; by default the live one

    def profiles(self, entity_ids: Sequence[str]) -> dict[str, Profile]:
        with _READERS:
            found = self.recent.of(self.database, self.space, entity_ids)
        return {entity_id: found[entity_id] for entity_id in entity_ids if entity_id in found}

    def find(self, name: str) -> Sequence[KnownEntity]:
        with self.database.connection() as connection:
            return entities.find(connection, self.space, name.encode(errors="replace").decode().replace("\0", ""))

    def latest_claims(self, chat: str) -> Sequence[Claim]:
        """Leaves out what has been edited away, deleted, erased or rejected since."""
        query = f"""
            SELECT c.item::text
            FROM (SELECT * FROM claims WHERE space = %s AND chat = %s AND run IS NOT NULL AND type <> 'item'
                  ORDER BY seq DESC LIMIT {3 * LATEST_CLAIMS}) c,
                 LATERAL (SELECT * FROM messages WHERE space = c.space AND source = c.source OFFSET 0) m
            WHERE c.item IS NOT NULL AND m.deleted_at IS NULL AND m.revision = (c.origin ->> 'revision')::bigint
              AND coalesce((SELECT live FROM placements WHERE space = c.space AND claim_id = c.claim_id), true)
            ORDER BY c.seq DESC, c.claim_id DESC LIMIT {LATEST_CLAIMS}"""
        with _READERS, self.database.connection() as connection:
            return [_CLAIM.validate_json(body) for body in reversed(column(connection, query, self.space, chat))]

    def item_claims(self, chat: str, entity_ids: Sequence[str], predicates: Sequence[str]) -> Sequence[Entry]:
        with _READERS, self.database.connection() as connection:
            return item_claims(connection, self.space, self.run, chat, entity_ids, predicates)
