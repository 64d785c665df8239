"""The projection `search`: the keyword index. It follows other tables, and events only say which texts have changed."""

from collections.abc import Generator, Iterable, Sequence
from typing import Any

from sqlalchemy import LargeBinary

from retold.projections.built_in import BuiltIn
from retold.projections.db.database import Connection
from retold.projections.db.tables import BIG, HASH, INT, TEXT, TEXTS, Wins, index, table
from retold.projections.db.writer import Write
from retold.projections.erasures.applied import cut_subjects, only_text
from retold.schemas.events.decisions import DecisionMade
from retold.schemas.events.envelope import Event
from retold.schemas.events.messages import MessageEvent

# A partition is one corpus of one space. It numbers its texts in the order in which it meets them.
partitions = table("index_partitions", "corpus", Wins("next_n"), corpus=TEXT, next_n=INT, erased=(), compared=False)
documents = table(
    "documents",
    "key corpus",
    corpus=TEXT,
    key=HASH,
    n=INT,
    mark=TEXT,
    terms=TEXTS,
    text_hash=BIG,
    erased=(),
    compared=False,
)
index(documents, "corpus n", "n IS NOT NULL")
index(documents, "text_hash")
postings = table(
    "postings", "corpus term block", corpus=TEXT, term=HASH, block=INT, packed=LargeBinary(), erased=(), compared=False
)
embedded = table(
    "embedded", "corpus model", Wins("next_n"), corpus=TEXT, model=TEXT, next_n=INT, erased=(), compared=False
)


class Search(BuiltIn):
    """Its methods import the index, which brings in numpy: a command that only reads should not wait for that."""

    name, version, inline, derived = "search", 2, False, True
    tables = (partitions, documents, postings, embedded)
    events = (MessageEvent, DecisionMade)

    def apply(self, connection: Connection, events: Sequence[Event]) -> None:
        from retold.projections.search.corpora import Corpus
        from retold.projections.search.index import refresh

        posted = {(e.space, e.data.source) for e in events if isinstance(e.data, MessageEvent)}
        decided = [(e.space, e.data.rows) for e in events if isinstance(e.data, DecisionMade)]
        facts = {(space, row.fact_id) for space, rows in decided for row in rows.facts}
        items = {(space, row.item_id) for space, rows in decided for row in rows.items}
        refresh(connection, {Corpus.MESSAGES: posted, Corpus.FACTS: facts, Corpus.ITEMS: items})

    def parts(self, connection: Connection, space: str | None) -> Generator[tuple[Any, int], None, None]:
        from retold.projections.search.filling import parts

        return parts(connection, space)

    def rows_of_part(self, connection: Connection, part: Any) -> Iterable[Write]:
        from retold.projections.search.filling import rows_of

        return rows_of(connection, part)

    def underived(self, connection: Connection, space: str | None) -> Generator[tuple[Any, int], None, None]:
        from retold.projections.search.index import differing

        return differing(connection, space)

    def derive(self, connection: Connection, part: Any) -> None:
        from retold.projections.search.index import refresh

        with connection.transaction():
            refresh(connection, part)

    def erase(self, connection: Connection, space: str, erasure_ids: Sequence[str]) -> None:
        from retold.projections.search.corpora import Corpus
        from retold.projections.search.index import prune, refresh

        if not only_text(connection, space, erasure_ids):
            prune(connection, space)
        cut = [(space, subject) for subject in cut_subjects(connection, space, erasure_ids)]
        with connection.transaction():
            refresh(connection, {Corpus.MESSAGES: cut, Corpus.MEMORIES: cut})
