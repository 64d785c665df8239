"""How the pipeline stands: lag, rate, dead letters and spend."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page, after, page
from retold.projections.db.database import Connection
from retold.projections.facts import directory
from retold.projections.queues import pauses, promoted
from retold.projections.queues.batches import spent_today
from retold.projections.queues.presence import workers
from retold.projections.search import vectors
from retold.projections.status import WAITING_WORK, counts_of, oldest_waiting
from retold.schemas.base import Frozen
from retold.schemas.errors import Misconfigured
from retold.streams.runtime.stage import backlog
from retold.streams.runtime.store import Store
from retold.streams.runtime.worker import all_stages
from retold.streams.stages import custom
from retold.streams.stages.projection import PROJECTION
from retold.streams.stages.sources import source_stages

OPERATING = Part("Status")


class Spend(Frozen):
    calls: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost: float
    cost_today: float
    daily_budget: float | None


class Pause(Frozen):
    """Work that waits, and why. It has a `space` if no other is affected."""

    stage: str
    cause: str
    space: str | None = None


class Status(Frozen):
    """Lag, workers, rate and today's spend are of the whole log. The rest is of one space, if one was asked for.

    A key for one space is given that space's rate and spend alone, and no daily budget.
    """

    log: str
    lag: dict[str, int]  # records that each stage has yet to apply; for extraction, unread messages too
    workers: dict[str, int]
    outbox: int
    events: int
    messages_read_last_minute: int
    messages: int
    unread: int
    reserved: int  # unread messages that wait for the import that reserved them, or for its extractor
    oldest_unread_seconds: float
    dead_letters: int
    open_reviews: int
    unembedded: int
    summaries_due: int  # entities and chats that consolidation has yet to look at
    unfinished_erasures: int
    spend: Spend
    paused: tuple[Pause, ...] = ()


@OPERATING.route("GET /status")
def status(call: Call) -> Status:
    """Show lag, rate, dead letters and spend."""
    store, settings, stages = call.system.store, call.system.settings, all_stages()
    try:
        sources, broken = {stage.name: stage for stage in source_stages(store)}, []
    except Misconfigured as error:
        sources, broken = {}, [Pause(stage="sources", cause=str(error))]
    stages = sources | stages
    space, only = call.space_filter, call.access.space  # a key for one space may not learn of the others
    lag = {name: sum(count for _, count in backlog(store, stage).values()) for name, stage in stages.items()}
    lag |= (own := custom.lags(store))
    with store.database.snapshot() as connection:
        counts, model = counts_of(connection, space, only), settings.embeddings
        lag["extraction"] += counts["queued"]
        today = {
            "cost_today": spent_today(connection, only),
            "daily_budget": None if only else settings.daily_budget,
        }
        running, waiting = workers(connection, stages), [*own, *sources]
        return Status(
            **counts,
            log=store.log.name,
            lag=lag,
            workers=running | dict.fromkeys(own, running[PROJECTION.name]),  # that stage runs users' projections
            unembedded=sum(map(len, vectors.behind(connection, model, space).values())) if model else 0,
            spend=Spend.model_validate(counts | today),
            paused=tuple(dict.fromkeys([*_pauses(connection, space), *_failures(connection, store, waiting), *broken])),
        )


@OPERATING.route("GET /spaces")
def list_spaces(call: Call, *, cursor: Cursor | None = None, limit: Limit = 100) -> Page[str]:
    """List the spaces that the key may read."""
    if call.access.space is not None:
        return Page(items=[call.access.space])
    with call.system.database.connection() as connection:
        return page(directory.spaces(connection, (after(cursor, 1) or [""])[0], limit + 1), limit, lambda name: [name])


def _failures(connection: Connection, store: Store, stages: Iterable[str]) -> Iterator[Pause]:
    """Of users' projections and sources."""
    yield from (Pause(stage=f"projection:{path}", cause=cause) for path, cause in store.custom.failures.items())
    yield from (Pause(stage=stage, cause=noted.cause) for stage in stages if (noted := pauses.noted(connection, stage)))


def _pauses(connection: Connection, space: str | None) -> Iterator[Pause]:
    for task in WAITING_WORK:
        if noted := pauses.noted(connection, task):
            oldest = oldest_waiting(connection, task, space)
            # A failure is noted anew at each try, so one from long before all the waiting work is over.
            if oldest and oldest < noted.noted_at + timedelta(seconds=2 * pauses.MAX_WAIT):
                yield Pause(stage="extraction" if task == "extraction" else "consolidation", cause=noted.cause)
    for stalled in promoted.stalled(connection, None if space is None else [space]):
        yield Pause(stage="extraction", cause=stalled.cause, space=stalled.space)
