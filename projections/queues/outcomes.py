"""How many messages an extractor failed on, so that a command which read none does not report success."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from retold.projections.claims.readings import any_failed
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection


class Outcome(NamedTuple):
    failed: int
    tried: int

    @property
    def all_failed(self) -> bool:
        return 0 < self.failed == self.tried


# What an assistant says, or a blank message, is shown to no model as evidence, and so cannot fail.
_EVIDENCE = r"m.deleted_at IS NULL AND coalesce(m.sender ->> 'role', 'user') = 'user' AND m.text ~ '\S'"
_FAILED = """(SELECT failed FROM readings r WHERE (r.space, r.source, r.revision) = (m.space, m.source, m.revision)
              AND run = ANY (%(runs)s) ORDER BY array_position(%(runs)s::text[], run) LIMIT 1)"""


def of_messages(connection: Connection, sources: Mapping[str, Collection[str]]) -> Outcome:
    """As the live runs have read these sources of each space."""
    messages = """unnest(%(sources)b::text[]) AS s (source),
                  LATERAL (SELECT * FROM messages WHERE space = %(space)s AND source = s.source OFFSET 0) m"""
    if not any_failed(connection, sources):
        return Outcome(0, 0)
    asked = [
        {"space": space, "sources": list(sources[space]), "runs": list(settings.chain)}
        for space, settings in settings_of(connection, sources).items()
    ]
    return _outcome(connection, messages, asked)


def of_run(connection: Connection, run: str, spaces: Collection[str]) -> Outcome:
    asked = [{"space": space, "runs": [run]} for space in spaces] if any_failed(connection, spaces) else []
    return _outcome(connection, "(SELECT * FROM messages WHERE space = %(space)s) m", asked)


def _outcome(connection: Connection, messages: str, asked: Sequence[Mapping[str, object]]) -> Outcome:
    query = f"""SELECT count(*) FILTER (WHERE failed), count(failed)
                FROM (SELECT {_FAILED} AS failed FROM {messages} WHERE {_EVIDENCE} OFFSET 0) tried"""
    counts = [connection.execute(query, values).fetchall()[0] for values in asked]
    return Outcome(sum(row[0] for row in counts), sum(row[1] for row in counts))
