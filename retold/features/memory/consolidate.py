"""The work that follows the facts: embeddings and summaries."""

from retold.features.work.upkeep import Upkeep
from retold.schemas.base import Frozen
from retold.streams.runtime.presence import workers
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


def embed(system: System, report: Report = unreported) -> int:
    model = system.settings.embeddings
    return Embedding(system.store, model, system.embedder, _THREADS).finish(report) if model else 0


def consolidate(system: System, max_cost: float | None = None, report: Report = unreported) -> Consolidated:
    caller = system.caller("SUMMARY", max_cost) if system.settings.providers else None
    consolidator = Consolidator(system.store, caller)
    consolidator.finish(report)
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
        staffed = workers(connection, [CONSOLIDATION.name])[CONSOLIDATION.name]
    if not (staffed or system.settings.providers):
        Consolidator(system.store, None).finish(report)


def follow_up(system: System, report: Report = unreported) -> None:
    embed(system, report)
    summarise_if_free(system, report)
