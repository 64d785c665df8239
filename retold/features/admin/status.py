"""How the pipeline stands: lag, rate, dead letters and spend."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from retold.projections.db.database import Connection, scalar
from retold.projections.search import vectors
from retold.schemas.base import Frozen
from retold.streams.runtime import pauses
from retold.streams.runtime.presence import workers
from retold.streams.runtime.stage import backlog
from retold.streams.runtime.store import Store
from retold.streams.runtime.worker import all_stages
from retold.streams.stages import custom
from retold.streams.stages.extraction import promoted
from retold.streams.stages.extraction.budget import spent_today
from retold.system import System

_WORK: dict[str, str] = {
    "extraction": "queue WHERE run = ''",
    "summaries": "due WHERE not_before <= now() + interval '2 minutes'",
    "workflows": "pending_work WHERE kind = 'workflow'",
}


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


def status(system: System, space: str | None = None, *, confined: bool = False) -> Status:
    """`confined` is for a caller who may not know of other spaces."""
    only = space if confined else None
    store, stages, model = system.store, all_stages(), system.settings.embeddings
    lag = {name: sum(count for _, count in backlog(store, stage).values()) for name, stage in stages.items()}
    lag |= (own := custom.lags(store))
    with store.database.snapshot() as connection:

        def of_space(columns: str, table: str, condition: str = "true") -> tuple[float, ...]:
            query = (
                f"SELECT {columns} FROM {table} WHERE {condition} AND (%(space)s::text IS NULL OR space = %(space)s)"
            )
            return tuple(float(each or 0) for each in connection.execute(query, {"space": space}).fetchall()[0])

        def count(table: str, condition: str = "true") -> int:
            return int(of_space("count(*)", table, condition)[0])

        queued = "SELECT count(*) FROM queue WHERE run = '' AND space = coalesce(%s, space)"
        lag["extraction"] += scalar(connection, queued, only)
        tokens = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost")
        used = of_space(", ".join(["count(*)", *(f"sum({name})" for name in tokens)]), "model_calls")
        budget = None if confined else system.settings.daily_budget
        today = {"cost_today": round(spent_today(connection, only), 6), "daily_budget": budget}
        recent = """SELECT sum(messages) FROM windows
                    WHERE recorded_at > now() - interval '1 minute' AND space = coalesce(%s, space)"""
        return Status(
            log=store.log.name,
            lag=lag,
            workers=workers(connection, stages),
            outbox=scalar(connection, "SELECT count(*) FROM outbox WHERE due <= now()"),
            events=scalar(connection, "SELECT sum(seq) FROM streams WHERE stream <> ''") or 0,
            messages_read_last_minute=scalar(connection, recent, only) or 0,
            messages=count("messages", "header_revision IS NOT NULL"),
            unread=count("queue", "run = ''"),
            reserved=count("queue JOIN reservations USING (space, chat)", "run = ''"),
            oldest_unread_seconds=round(
                of_space("extract(epoch FROM now() - min(noted_at))", "queue", "run = ''")[0], 1
            ),
            dead_letters=count("retold.dead_letters"),
            open_reviews=count("reviews", "status = 'open'"),
            unembedded=sum(map(len, vectors.behind(connection, model, space).values())) if model else 0,
            summaries_due=count("due", "not_before <= now()"),
            unfinished_erasures=count("erasures", "completed_at IS NULL"),
            spend=Spend.model_validate(dict(zip(("calls", *tokens), (round(x, 6) for x in used), strict=True)) | today),
            paused=tuple(dict.fromkeys([*_pauses(connection, space), *_failures(connection, store, own)])),
        )


def _failures(connection: Connection, store: Store, stages: Iterable[str]) -> Iterator[Pause]:
    """Of users' projections."""
    yield from (Pause(stage=f"projection:{path}", cause=cause) for path, cause in store.custom.failures.items())
    yield from (Pause(stage=stage, cause=noted.cause) for stage in stages if (noted := pauses.noted(connection, stage)))


def _pauses(connection: Connection, space: str | None) -> Iterator[Pause]:
    for task, work in _WORK.items():
        if noted := pauses.noted(connection, task):
            oldest = scalar(connection, f"SELECT min(noted_at) FROM {work} AND space = coalesce(%s, space)", space)
            # A failure is noted anew at each try, so one from long before all the waiting work is over.
            if oldest and oldest < noted.noted_at + timedelta(seconds=2 * pauses.MAX_WAIT):
                yield Pause(stage="extraction" if task == "extraction" else "consolidation", cause=noted.cause)
    for stalled in promoted.stalled(connection, None if space is None else [space]):
        yield Pause(stage="extraction", cause=stalled.cause, space=stalled.space)
