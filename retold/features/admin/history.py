"""The operator's operations on the log as a whole: rebuild, verify, export and restore."""

from typing import IO

from retold.features.memory.consolidate import embed
from retold.features.operation import Call, local
from retold.projections.db.migrations import migrate
from retold.streams.admin import backup, replay, verification
from retold.streams.runtime import opening
from retold.streams.runtime.settle import settle_decisions
from retold.streams.stages import custom


@local
def rebuild(call: Call, name: str | None, *, accept_loss: bool) -> int:
    """Project the log again, for all projections or for one. Returns the number of events."""
    store = call.system.unchecked_store
    migrate(store.database)
    opening.bind(store)
    events = replay.rebuild(store, name, call.report, accept_loss=accept_loss, space=call.space_filter)
    settle_decisions(store)
    embed(call)
    return events


@local
def drop_projection(call: Call, name: str) -> None:
    """Remove a user's projection from the database."""
    custom.drop(call.system.store, name)


@local
def verify(call: Call) -> tuple[verification.Verified, str | None]:
    """Replay the log beside the live tables, and compare. If the log has lost events, say so, and what to do."""
    found = verification.verify(call.system.store, call.report)
    return found, f"The log is not whole: {replay.summary_of(found.lost)}. {replay.ADVICE}." if found.lost else None


@local
def export(call: Call, file: IO[bytes]) -> tuple[backup.Exported, str | None]:
    """Write the log as JSON Lines. If the log has lost events, say which."""
    done = backup.export(call.system.store, file, call.space_filter, call.report)
    return done, replay.summary_of(done.lost) if done.lost else None


@local
def restore(call: Call, file: IO[bytes], name: str) -> backup.Restored:
    """Append an export to the log, and project it."""
    source = backup.ExportFile(file, name)  # before the database is opened: a damaged file starts nothing
    done = backup.restore(call.system.store, source, call.space_filter, call.report)
    embed(call)
    return done
