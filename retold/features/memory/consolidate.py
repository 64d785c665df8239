"""The work that follows the facts: embeddings and summaries."""

from retold.features.operation import Call, local
from retold.features.work.upkeep import Upkeep
from retold.projections.queues.presence import workers
from retold.schemas.base import Frozen
from retold.schemas.topics import ALL_SPACES
from retold.streams.admin.retention import apply_retention
from retold.streams.runtime.settle import Report, unreported
from retold.streams.stages.consolidation.due import CONSOLIDATION
from retold.streams.stages.consolidation.writer import Consolidator
from retold.streams.stages.embedding import Embedding
from retold.system import System

_THREADS = 4


class Consolidated(Frozen):
    summaries: int
    duplicates_proposed: int
    memories_promoted: int
    memories_expired: int
    cost: float


@local
def embed(call: Call) -> int:
    """Embed what the model has not seen. Returns the number of texts."""
    system, model = call.system, call.system.settings.embeddings
    return Embedding(system.store, model, system.embedder, _THREADS).finish(call.report) if model else 0


@local
def consolidate(call: Call, max_cost: float | None = None) -> Consolidated:
    """Write the summaries that are due, propose duplicates, and promote and expire work memories."""
    system = call.system
    caller = system.caller("SUMMARY", max_cost) if system.settings.providers else None
    consolidator = Consolidator(system.store, caller)
    consolidator.finish(call.report)
    upkeep = Upkeep(system, caller)
    upkeep.finish()
    return Consolidated(
        summaries=consolidator.written + upkeep.summarised,
        duplicates_proposed=consolidator.proposed,
        memories_promoted=upkeep.promoted,
        memories_expired=upkeep.expired,
        cost=round(caller.budget.spent, 6) if caller else 0,
    )


def summarise_if_free(system: System, report: Report = unreported) -> None:
    """Ends a command that changed the memory. Summaries that cost money are left to a worker, or to be asked for."""
    with system.database.connection() as connection:
        has_workers = workers(connection, [CONSOLIDATION.name])[CONSOLIDATION.name]
    if not (has_workers or system.settings.providers):
        Consolidator(system.store, None).finish(report)


def follow_up(system: System, report: Report = unreported) -> None:
    apply_retention(system.store)
    embed(Call(system, ALL_SPACES, report=report))
    summarise_if_free(system, report)
