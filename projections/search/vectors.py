"""Embeddings in pgvector, by model and text. Each search is exact within a space, or nearly so in a large one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from retold.agents.recall.metadata import short_hash
from retold.projections.db.database import EVICT_ANALYSTS, Connection, Lock, column, scalar
from retold.projections.db.writer import write
from retold.projections.search import projection
from retold.projections.search.corpora import Corpus, documents
from retold.projections.search.encoders import Vector

Embed = Callable[[Sequence[str]], Sequence[Vector]]

PAGE = 64
NEAREST = 300
_SIMILARITY = np.dtype([("text", ">i8"), ("distance", ">f4")])


class IndexPartition(NamedTuple):
    """One corpus of one space, as one model embeds it. The table `vectors` has its `id` in the column `shelf`."""

    space: str
    corpus: Corpus
    model: str

    @property
    def id(self) -> int:
        return short_hash("\0".join(self))


_PARTITION = "FROM index_partitions WHERE space = %s AND corpus = %s"
_BEHIND = """index_partitions s LEFT JOIN embedded e ON (e.space, e.corpus, e.model) = (s.space, s.corpus, %(model)s)
             WHERE s.next_n > coalesce(e.next_n, 0) AND (%(space)s::text IS NULL OR s.space = %(space)s)"""
_MISSING = """documents d WHERE space = %s AND corpus = %s AND n >= %s AND n < %s
              AND NOT EXISTS (SELECT FROM vectors WHERE shelf = %s AND text_hash = d.text_hash OFFSET 0)"""


def behind(connection: Connection, model: str, space: str | None = None) -> dict[IndexPartition, range]:
    """For each partition with texts that the model has not seen, their numbers."""
    query = f"SELECT s.space, s.corpus, coalesce(e.next_n, 0), s.next_n FROM {_BEHIND}"
    rows = connection.execute(query, {"model": model, "space": space})
    return {IndexPartition(name, Corpus(corpus), model): range(start, end) for name, corpus, start, end in rows}


def embed_page(connection: Connection, partition: IndexPartition, embed: Embed) -> int | None:
    """Embeds the next texts, in a transaction. Returns the number to go on from; None if another worker is at it."""
    space, corpus, _ = partition
    if not scalar(connection, "SELECT pg_try_advisory_xact_lock(%s, %s)", int(Lock.EMBEDDING), partition.id >> 33):
        connection.execute(f"SELECT {EVICT_ANALYSTS}")  # in case it is an analyst's login that holds the lock
        return None
    end = scalar(connection, f"SELECT next_n {_PARTITION}", space, corpus.value) or 0
    query = "SELECT next_n FROM embedded WHERE (space, corpus, model) = (%s, %s, %s)"
    start = scalar(connection, query, *partition) or 0
    end = min(end, start + 8 * PAGE)
    query = f"SELECT key, n FROM {_MISSING} ORDER BY n LIMIT {PAGE}"
    missing = connection.execute(query, (space, corpus.value, start, end, partition.id)).fetchall()
    _embed(connection, partition, [key for key, _ in missing], embed)
    reached: int = missing[-1][1] + 1 if len(missing) == PAGE else end
    _advance(connection, partition, reached)
    return reached


def embed_latest(connection: Connection, partition: IndexPartition, embed: Embed, limit: int) -> None:
    """Embeds a partition's newest texts, in a transaction, for a caller who is about to search them."""
    space, corpus, model = partition
    if not (numbers := behind(connection, model, space).get(partition)):
        return
    query = f"SELECT key FROM {_MISSING} ORDER BY n DESC LIMIT {limit}"
    missing = column(connection, query, space, corpus.value, numbers.start, numbers.stop, partition.id)
    _embed(connection, partition, missing, embed)
    if len(missing) < limit:
        _advance(connection, partition, numbers.stop)


def _advance(connection: Connection, partition: IndexPartition, next_n: int) -> None:
    write(connection, [(projection.embedded, partition._asdict() | {"next_n": next_n})])


def _embed(connection: Connection, partition: IndexPartition, keys: Sequence[str], embed: Embed) -> None:
    space, corpus, _ = partition
    if texts := sorted({document.text for document in documents(connection, corpus, [(space, key) for key in keys])}):
        vectors = embed(texts)
        # Waits for an erasure that is under way, so that the check below sees it.
        connection.execute(f"SELECT {_PARTITION} FOR SHARE", (space, corpus.value))
        connection.execute(
            """INSERT INTO vectors SELECT %(partition)s, text_hash, %(space)s, %(corpus)s, binary_quantize(v::halfvec),
                v::halfvec
               FROM unnest(%(hashes)b::bigint[], %(vectors)b::text[]) AS s (text_hash, v) WHERE EXISTS (
                   SELECT FROM documents d WHERE space = %(space)s AND corpus = %(corpus)s AND d.text_hash = s.text_hash
                   OFFSET 0) ON CONFLICT DO NOTHING""",
            {"partition": partition.id, "space": space, "corpus": corpus.value}
            | {"hashes": list(map(short_hash, texts)), "vectors": list(map(literal, vectors))},
        )


def literal(vector: Vector) -> str:
    return f"[{','.join(map(str, np.rint(vector * 1e5).astype(int).tolist())).replace(',', 'e-5,')}e-5]"


def rows_of(partition: IndexPartition, hashes: Sequence[int] | None) -> tuple[str, dict[str, object]]:
    """A FROM clause and its parameters. With no `hashes`, of the whole partition."""
    if hashes is None:  # a plan that cannot see the id may read every space's vectors
        return f"vectors WHERE shelf = {partition.id:d}", {}
    rows = """unnest(%(hashes)s::bigint[]) AS s (h),
              LATERAL (SELECT * FROM vectors WHERE shelf = %(partition)s AND text_hash = s.h OFFSET 0) v"""
    return rows, {"partition": partition.id, "hashes": f"{{{','.join(map(str, hashes))}}}"}  # quicker than a list


def similarities(
    connection: Connection, partition: IndexPartition, query: Vector, hashes: Sequence[int] | None
) -> dict[int, float]:
    """The cosines, by text hash. With no `hashes`, the whole partition's."""
    rows, parameters = rows_of(partition, hashes)
    [(packed,)] = connection.execute(
        f"SELECT string_agg(int8send(text_hash) || float4send((vector <#> %(query)s::halfvec)::real), '') FROM {rows}",
        parameters | {"query": literal(query)},
        prepare=False if hashes is None else None,
        binary=True,
    )
    found = np.frombuffer(packed or b"", _SIMILARITY)
    return dict(zip(found["text"].tolist(), (-found["distance"]).tolist(), strict=True))
