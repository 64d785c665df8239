"""Once a run is promoted, only its extractor reads the space. The run `initial` takes any."""

from collections.abc import Collection
from typing import NamedTuple

from retold.projections.db.database import Connection
from retold.projections.queues.presence import workers

EXTRACTORS = ("local", "claude", "openai")

PROMOTED = """(SELECT space, run, extractor FROM runs
               WHERE run = (SELECT chain[1] FROM promotions p WHERE p.space = runs.space ORDER BY seq DESC LIMIT 1))"""


class Stalled(NamedTuple):
    """A space with unread messages, whose extractor is not at work."""

    space: str
    run: str
    extractor: str

    @property
    def cause(self) -> str:
        return (
            f"the live run of the space {self.space!r}, {self.run}, reads with {self.extractor}, and no worker does; "
            f"set RETOLD_EXTRACTOR={self.extractor}, or promote another run"
        )


def role(extractor: str) -> str:
    """Under which a worker shows that it reads with this extractor."""
    return f"extraction with {extractor}"


def at_work(connection: Connection) -> frozenset[str]:
    counts = workers(connection, map(role, EXTRACTORS))
    return frozenset(extractor for extractor in EXTRACTORS if counts[role(extractor)])


def required(connection: Connection, spaces: Collection[str]) -> dict[str, str]:
    """The extractor of each space that has a promoted run."""
    query = f"SELECT space, extractor FROM {PROMOTED} live WHERE space = ANY (%b)"
    return dict(connection.execute(query, (list(spaces),)).fetchall())


def stalled(connection: Connection, spaces: Collection[str] | None, also: str | None = None) -> list[Stalled]:
    """Among these spaces, or all. `also` is an extractor that the caller runs itself."""
    query = f"""SELECT * FROM {PROMOTED} live
                WHERE (%(spaces)s::text[] IS NULL OR space = ANY (%(spaces)s)) AND extractor <> ALL (%(able)s::text[])
                  AND EXISTS (SELECT FROM queue q WHERE q.space = live.space AND q.run = '' OFFSET 0) ORDER BY space"""
    asked = {"spaces": None if spaces is None else list(spaces), "able": [*at_work(connection), also or ""]}
    return [Stalled(*row) for row in connection.execute(query, asked)]
