"""The `Memory` that an extractor is given: one space of the read models."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from threading import BoundedSemaphore
from typing import NamedTuple

from pydantic import TypeAdapter

from retold.agents.fusion.state import Entry
from retold.agents.memory import KnownEntity, Profile
from retold.projections.claims.item_claims import item_claims
from retold.projections.db.database import Database
from retold.projections.facts import entities
from retold.projections.facts.profiles import ProfileOptions, profiles
from retold.projections.visible.audience import find_visible, visibility_in, visible_claim_ids, visible_profiles
from retold.projections.visible.bounds import Visibility
from retold.schemas.claims import Claim

FOR_A_PROMPT = ProfileOptions(facts=30, history=10, relations=20, quotes=False)
WITH_ITEMS = replace(FOR_A_PROMPT, items=4)  # an extractor has its own items instead
LATEST_CLAIMS = 80  # about what a full window gives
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
        self._cached: dict[tuple[object, str], _Cached] = {}

    def of(
        self, database: Database, space: str, entity_ids: Sequence[str], visibility: Visibility | None = None
    ) -> dict[str, Profile]:
        """Only fusion changes a profile, erasure included, and the clock, when an announced fact begins."""
        query = """SELECT through_seq, (SELECT count(*) + count(completed_at) FROM erasures WHERE space = f.space)
                   FROM fused f WHERE space = %s"""
        scope = visibility or space
        with database.snapshot(routine=True) as connection:
            if (state := connection.execute(query, (space,)).fetchone()) is None:
                return {}
            cached = {entity_id: self._cached.get((scope, entity_id)) for entity_id in entity_ids}
            found = {
                entity_id: entry.profile for entity_id, entry in cached.items() if entry and entry.is_fresh(*state)
            }
            wanted = [entity_id for entity_id in entity_ids if entity_id not in found]
            if not wanted:
                return found
            if visibility:
                read = visible_profiles(connection, visibility, wanted, FOR_A_PROMPT)
            else:
                read = profiles(connection, space, wanted, FOR_A_PROMPT)
        if len(self._cached) > _CACHED_PEOPLE:
            self._cached = {}
        for entity_id, profile in read.items():
            self._cached[scope, entity_id] = _Cached(profile, state[0], state[1], time.monotonic())
        return found | read


@dataclass(frozen=True)
class StoredMemory:
    database: Database
    space: str
    recent: RecentProfiles = field(default_factory=RecentProfiles)
    run: str | None = None  # that is reading; by default the live one
    visibility: Visibility | None = None  # by default the whole space
    audience: tuple[str, ...] = ()

    def for_chat(self, chat: str, writing: Sequence[str]) -> "StoredMemory":
        with _READERS, self.database.connection(routine=True) as connection:
            seen = visibility_in(connection, self.space, chat, writing)
        goes_beyond = chat in seen.shared and len(seen.shared + seen.unshared) > 1
        return replace(self, visibility=seen, audience=seen.identities if goes_beyond else ())

    def showable(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        if not (self.visibility and entries):
            return entries
        with _READERS, self.database.connection(routine=True) as connection:
            visible = visible_claim_ids(connection, self.visibility, [entry.claim_id for entry in entries])
        return [entry for entry in entries if entry.claim_id in visible]

    def profiles(self, entity_ids: Sequence[str]) -> dict[str, Profile]:
        with _READERS:
            found = self.recent.of(self.database, self.space, entity_ids, self.visibility)
        return {entity_id: found[entity_id] for entity_id in entity_ids if entity_id in found}

    def find(self, name: str) -> Sequence[KnownEntity]:
        name = name.encode(errors="replace").decode().replace("\0", "")
        with self.database.snapshot() as connection:
            if self.visibility:
                return find_visible(connection, self.visibility, name)
            return entities.find(connection, self.space, name)

    def latest_claims(self, chat: str) -> Sequence[Claim]:
        """Leaves out what has been edited away, deleted, erased or rejected since."""
        seen = self.visibility or Visibility(self.space, (), (chat,), (), together=True)
        query = f"""
            SELECT c.item::text
            FROM (SELECT * FROM claims WHERE space = %(space)s AND chat = %(chat)s AND run IS NOT NULL
                  AND type <> 'item' ORDER BY seq DESC LIMIT {2 * LATEST_CLAIMS}) c,
                 LATERAL (SELECT * FROM messages WHERE space = c.space AND source = c.source OFFSET 0) m
            WHERE c.item IS NOT NULL AND m.deleted_at IS NULL AND m.revision = (c.origin ->> 'revision')::bigint
              AND coalesce((SELECT live FROM placements WHERE space = c.space AND claim_id = c.claim_id), true)
              AND {seen.claim}
            ORDER BY c.seq DESC, c.claim_id DESC LIMIT {LATEST_CLAIMS}"""
        with _READERS, self.database.connection(routine=True) as connection:
            rows = connection.execute(query, seen.parameters | {"chat": chat}).fetchall()
        return [_CLAIM.validate_json(body) for (body,) in reversed(rows)]

    def item_claims(
        self, chat: str, entity_ids: Sequence[str], predicates: Sequence[str], until: datetime
    ) -> Sequence[Entry]:
        with _READERS, self.database.connection(routine=True) as connection:
            return item_claims(connection, self.space, self.run, chat, entity_ids, predicates, until)
