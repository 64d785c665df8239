"""The fusion stage: hands each space's claims to the decider, and logs what it decides."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from retold.agents.fusion.decide import decide
from retold.agents.fusion.foresight import foresee
from retold.projections.facts.fusion_state import StoredState, positions, read_ahead
from retold.schemas.events.claims import ClaimsMade, SourceWithdrawn, WindowFinished
from retold.schemas.events.envelope import Event
from retold.schemas.events.payload import Erased
from retold.schemas.topics import Topic
from retold.streams.log.interface import Record
from retold.streams.runtime.dead_letters import failed_event
from retold.streams.runtime.stage import Stage, events_in
from retold.streams.runtime.store import Commit


def _apply(commit: Commit, records: Sequence[Record]) -> None:
    _fuse(commit, events_in(records, "fusion", commit))


def _reject(commit: Commit, record: Record, reason: str) -> None:
    """The space's position still moves past the event, so that a rebuild does not fuse it again."""
    for event in events_in([record], "fusion", commit):
        commit.emit_once(failed_event(event, "fusion", reason))
        _fuse(commit, [replace(event, data=Erased())])


def _fuse(commit: Commit, events: Sequence[Event]) -> None:
    by_space: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        by_space[event.space].append(event)
    if not all(isinstance(event.data, ClaimsMade | WindowFinished | SourceWithdrawn) for event in events):
        commit.take_time()  # a promotion or an erasure may touch a whole space
    reached = positions(commit.connection, by_space)
    known = [position for position in reached.values() if position.through_seq]  # an empty space is asked nothing
    ahead = read_ahead(commit.connection, [foresee(p, by_space[p.space]) for p in known] if len(known) > 1 else [])
    for space, position in reached.items():
        commit.emit(*decide(position, StoredState(commit.connection, position, ahead), by_space[space], commit.now))


FUSION = Stage("fusion", (Topic.CLAIMS,), _apply, _reject)
