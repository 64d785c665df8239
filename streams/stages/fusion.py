"""The fusion stage: hands each space's claims to the decider, and logs what it decides."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from retold.agents.fusion.decide import decide
from retold.agents.fusion.state import entries_of
from retold.projections.db.database import plan_afresh
from retold.projections.db.lookups import Lookups
from retold.projections.facts.fusion_state import StoredState, positions
from retold.schemas.events.claims import ClaimsMade, ItemsOutdated, ItemsRechecked, SourceWithdrawn, WindowFinished
from retold.schemas.events.envelope import Draft, Event
from retold.schemas.events.payload import Erased
from retold.schemas.topics import Topic
from retold.streams.log.interface import Record
from retold.streams.runtime.dead_letters import failed_event
from retold.streams.runtime.stage import Stage, events_in
from retold.streams.runtime.store import Commit

_ROUTINE = (ClaimsMade, WindowFinished, SourceWithdrawn, ItemsOutdated, ItemsRechecked)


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
    # A promotion or an erasure may load a whole space, so it takes time, and is not held in memory beside others.
    large = {e.space for e in events if not isinstance(e.data, _ROUTINE)}
    if large:
        commit.take_time()
        plan_afresh(commit.connection)
    traces = {entry.claim_id: e.traceparent for e in events if e.traceparent for entry in entries_of(e)}
    lookups = Lookups(commit.connection)
    tasks = {
        space: partial(decide, position, StoredState(commit.connection, position, lookups), by_space[space], commit.now)
        for space, position in positions(commit.connection, by_space).items()
    }
    # A live batch holds a few claims each of many spaces, which would otherwise take several queries a space.
    for drafts in lookups.run_batched([task for space, task in tasks.items() if space not in large]):
        commit.emit(*_traced(traces, drafts))
    for space in sorted(large):
        commit.emit(*_traced(traces, tasks[space]()))


def _traced(traces: Mapping[str, str], drafts: Sequence[Draft]) -> Sequence[Draft]:
    """A decision goes on in the trace of the claim that caused it."""
    if not traces:
        return drafts
    return [draft._replace(traceparent=traces.get(getattr(draft.data, "claim_id", ""))) for draft in drafts]


FUSION = Stage("fusion", (Topic.CLAIMS,), _apply, _reject)
