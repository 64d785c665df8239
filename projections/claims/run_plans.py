"""What a run reads, and what promoting it would change."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from retold.projections.claims.space_settings import settings_at, settings_of
from retold.projections.db.database import Connection, column, scalar
from retold.projections.queues import message_queue
from retold.schemas import ids
from retold.schemas.errors import Conflict, NotFound
from retold.schemas.events.claims import INITIAL_RUN, RunPromoted, RunScope, RunStarted
from retold.schemas.ontology import Ontology

Run = dict[str, RunStarted]
"""One run, as it was started in each of its spaces."""


@dataclass(frozen=True)
class Plan:
    """What to read again, and how. No spaces or chats: all of them."""

    extractor: str
    model: str | None = None
    ontology: Ontology | None = None
    spaces: Sequence[str] = ()
    chats: Sequence[str] = ()
    since: datetime | None = None
    until: datetime | None = None


def planned(connection: Connection, plan: Plan, name: str) -> Run:
    query = """SELECT DISTINCT space FROM messages
               WHERE (%(spaces)s::text[] = '{}' OR space = ANY (%(spaces)s))
                 AND (%(chats)s::text[] = '{}' OR chat = ANY (%(chats)s)) AND deleted_at IS NULL
                 AND sent_at >= coalesce(%(since)s::timestamptz, '-infinity')
                 AND sent_at < coalesce(%(until)s::timestamptz, 'infinity')"""
    chosen = {"spaces": list(plan.spaces), "chats": list(plan.chats), "since": plan.since, "until": plan.until}
    settings = settings_of(connection, sorted(space for (space,) in connection.execute(query, chosen)))
    if not settings:
        raise NotFound("no logged message fits; check --space, --chat, --since and --until")
    return {
        space: RunStarted(
            run=name,
            chain=(name, *live.chain),
            extractor=plan.extractor,
            model=plan.model,
            ontology=plan.ontology,
            scope=RunScope(
                chats=tuple(sorted(ids.chat_id(space, chat) for chat in plan.chats)), since=plan.since, until=plan.until
            ),
        )
        for space, live in settings.items()
    }


def unfinished(connection: Connection, plan: Plan) -> str | None:
    """The run that the same plan began, if it still has messages to read."""
    for name in column(connection, "SELECT DISTINCT run FROM leases WHERE run NOT IN ('', %s)", INITIAL_RUN):
        if stored(connection, name) == planned(connection, plan, name):
            return str(name)
    return None


def stored(connection: Connection, name: str, space: str | None = None) -> Run:
    if name == INITIAL_RUN:  # it was never started: it reads everything, with whichever extractor read last
        query = """SELECT DISTINCT ON (space) space, run, extractor, model FROM windows
                   ORDER BY space, run = %s DESC, recorded_at DESC"""
        rows = connection.execute(query, (name,))
        run = {key: RunStarted(run=name, chain=(name,), extractor=by, model=model) for key, _, by, model in rows}
    else:
        query = """SELECT space, body::text FROM runs LEFT JOIN deleted_runs d USING (space, run)
                   WHERE run = %s AND d.seq IS NULL"""
        rows = connection.execute(query, (name,))
        run = {key: RunStarted.model_validate_json(body) for key, body in rows}
    if not (run := {key: started for key, started in run.items() if space in (None, key)}):
        raise NotFound(f"no run is called {name!r}{f' in the space {space!r}' if space else ''}; see `retold runs`")
    return run


def named(connection: Connection, name: str, space: str | None = None) -> list[str]:
    """The ids of the runs that have this name: at most one in each space."""
    query = """SELECT DISTINCT run FROM run_names LEFT JOIN deleted_runs d USING (space, run)
               WHERE name = %s AND space = coalesce(%s, space) AND d.seq IS NULL"""
    return column(connection, query, name, space)


def id_of(connection: Connection, run: str, space: str | None = None) -> str:
    """`run` is a run's id or its name."""
    if len(found := named(connection, run, space)) > 1:
        raise Conflict(f"runs of several spaces are called {run!r}; give its id, or a space")
    return found[0] if found else run


def built_on(connection: Connection, space: str, run: str) -> list[str]:
    """The other runs that fall back on its claims."""
    query = """SELECT run FROM runs LEFT JOIN deleted_runs d USING (space, run)
               WHERE space = %s AND %s = ANY (chain[2:]) AND d.seq IS NULL ORDER BY run"""
    return column(connection, query, space, run)


def chats_of(connection: Connection, space: str, scope: RunScope) -> list[str] | None:
    """The names behind a scope's hashes. None: every chat."""
    return chats_with_ids(connection, space, scope.chats) if scope.chats else None


def chats_with_ids(connection: Connection, space: str, chat_ids: Sequence[str]) -> list[str]:
    chats = column(connection, "SELECT DISTINCT chat FROM chat_senders WHERE space = %s", space)
    return [chat for chat in chats if ids.chat_id(space, chat) in chat_ids]


def unread(connection: Connection, space: str, started: RunStarted) -> list[str]:
    """The sources that promoting the run would first read."""
    return message_queue.unread_by_run(connection, space, started, chats_of(connection, space, started.scope))


def promotion(connection: Connection, space: str, started: RunStarted) -> RunPromoted | None:
    """None if the run is live already."""
    live = settings_of(connection, [space])[space].chain
    if live == started.chain:
        return None
    return RunPromoted(
        chain=started.chain, ontology=started.ontology or _ontology_with(connection, space, started, live)
    )


def _ontology_with(connection: Connection, space: str, started: RunStarted, live: Sequence[str]) -> Ontology | None:
    """An ontology comes and goes with the run that brought it, also one that others were built on."""
    for name in started.chain:
        if name not in (*live, INITIAL_RUN) and (ontology := stored(connection, name, space)[space].ontology):
            return ontology
    first_brought = """SELECT min(seq) FROM (
        SELECT max(seq) AS seq FROM promotions JOIN ontologies USING (space, seq)
        WHERE space = %s AND chain[1] = ANY (%s) GROUP BY chain[1]) last_of_each"""
    seq = scalar(connection, first_brought, space, [name for name in live if name not in started.chain])
    return settings_at(connection, {space: seq - 1})[space].ontology if seq else None
