"""The fusion stage: hands each space's claims to the decider, and logs what it decides."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import psycopg

from retold.agents.fusion.decide import decide
from retold.agents.fusion.foresight import foresee
from retold.projections.fusion_state import StoredState, positions, read_ahead
from retold.schemas.events.claims import ClaimsMade, SourceWithdrawn, WindowFinished
from retold.schemas.events.envelope import Draft, Event, encode
from retold.schemas.events.identities import identities_of
from retold.schemas.events.payload import Erased
from retold.schemas.topics import Topic
from retold.streams.letters import dead_letter
from retold.streams.log import Record
from retold.streams.stage import Stage, events_in
from retold.streams.store import Commit

log = logging.getLogger(__name__)

Decider = Callable[[Sequence[Event]], list[Draft]]


def _fuse(commit: Commit, records: Sequence[Record]) -> None:
    by_space: dict[str, list[Event]] = defaultdict(list)
    for event in events_in(records, "fusion", commit):
        by_space[event.space].append(event)
    if not all(
        isinstance(e.data, ClaimsMade | WindowFinished | SourceWithdrawn)
        for events in by_space.values()
        for e in events
    ):
        commit.take_time()  # a promotion or an erasure may touch a whole space
    reached = positions(commit.connection, by_space)
    known = [position for position in reached.values() if position.through_seq]  # an empty space is asked nothing
    ahead = read_ahead(commit.connection, [foresee(p, by_space[p.space]) for p in known] if len(known) > 1 else [])
    for space, position in reached.items():
        decider = partial(decide, position, StoredState(commit.connection, position, ahead), now=commit.now)
        commit.emit(*_survive(decider, by_space[space]))


def _survive(decider: Decider, events: list[Event]) -> list[Draft]:
    """Decides. A claim that fusion breaks on becomes a dead letter, so that it doesn't hold up its space."""
    letters: list[Draft] = []
    drafts: list[Draft] = []
    while (error := _attempt(decider, events, drafts)) is not None:
        good, bad = 0, len(events)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (good, middle) if _attempt(decider, events[:middle], []) else (middle, bad)
        culprit = events[good]
        if not isinstance(culprit.data, ClaimsMade):
            raise error  # skipping a withdrawal, a verdict or an erasure would break a promise
        log.error("Fusion failed on event %s", culprit.id, exc_info=error)
        reason, sources = f"fusion failed with {type(error).__name__}", identities_of(culprit.space, culprit.data)
        letters.append(
            dead_letter(culprit.space, "fusion", f"claims seq {culprit.seq}", reason, encode(culprit), sources)
        )
        events[good] = replace(culprit, data=Erased())
    return [*letters, *drafts]


def _attempt(decider: Decider, events: Sequence[Event], drafts: list[Draft]) -> Exception | None:
    try:
        drafts += decider(events)
    except psycopg.Error:
        raise
    except Exception as error:
        return error
    return None


FUSION = Stage("fusion", (Topic.CLAIMS,), _fuse)
