"""Reads the keyword index for a query."""

from collections import OrderedDict
from collections.abc import Sequence
from threading import Lock

import numpy as np

from retold.agents.recall.metadata import METADATA, POSTING, Metadata, Postings, in_conversation_order
from retold.projections.db.database import Connection, scalar
from retold.projections.search.corpora import Corpus
from retold.projections.search.index import METADATA_TERM
from retold.projections.search.quantized import QuantizedVectors

_CACHED_PARTITIONS, _CACHED_FROM = 8, 2000


def postings(connection: Connection, space: str, corpus: Corpus, terms: Sequence[str]) -> list[Postings]:
    return [np.frombuffer(packed, POSTING) for packed in _packed(connection, space, corpus, terms)]


def _packed(connection: Connection, space: str, corpus: Corpus, terms: Sequence[str]) -> list[bytes]:
    rows = connection.execute(
        """SELECT (SELECT string_agg(packed, '') FROM postings WHERE space = %s AND corpus = %s AND term = s.term)
           FROM unnest(%s::text[]) WITH ORDINALITY AS s (term, place) ORDER BY place""",
        (space, corpus.value, list(terms)),
        binary=True,
    )
    return [packed or b"" for (packed,) in rows]


class MetadataCache:
    """Keeps the metadata of a few large spaces of one database, for as long as their index doesn't change."""

    def __init__(self) -> None:
        self._partitions: OrderedDict[tuple[str, Corpus], tuple[str, Metadata]] = OrderedDict()
        self._blocks: OrderedDict[str, dict[str, bytes]] = OrderedDict()  # of memories, by the version of each row
        self._lock = Lock()
        self.quantized = QuantizedVectors()

    def metadata(self, connection: Connection, space: str, corpus: Corpus) -> Metadata:
        """In the order of the conversation. The connection must be in a snapshot."""
        query = "SELECT tableoid || ' ' || xmin FROM index_partitions WHERE space = %s AND corpus = %s"
        version, partition = scalar(connection, query, space, corpus.value), (space, corpus)
        with self._lock:
            known = self._partitions.pop(partition, None)
        if corpus is Corpus.MEMORIES and (known is None or known[0] != version):
            known = version, self._of_memories(connection, space)
        elif known is None or known[0] != version:
            [packed] = _packed(connection, space, corpus, [METADATA_TERM])
            known = version, in_conversation_order(np.frombuffer(packed, METADATA))
        if len(known[1]) >= _CACHED_FROM:
            with self._lock:
                self._partitions[partition] = known
                while len(self._partitions) > _CACHED_PARTITIONS:
                    self._partitions.popitem(last=False)
        return known[1]

    def _of_memories(self, connection: Connection, space: str) -> Metadata:
        """An agent stores one between any two searches. They need no order, so only changed blocks are read."""
        with self._lock:
            known = self._blocks.pop(space, {})
        rows = connection.execute(
            """SELECT version, CASE WHEN version NOT IN (SELECT unnest(%b::text[])) THEN packed END
               FROM postings, concat_ws(' ', tableoid, block, xmin) version
               WHERE space = %s AND corpus = %s AND term = %s ORDER BY block""",
            (list(known), space, Corpus.MEMORIES.value, METADATA_TERM),
            binary=True,
        )
        blocks = {version: packed or known[version] for version, packed in rows}
        with self._lock:
            self._blocks[space] = blocks
            while len(self._blocks) > _CACHED_PARTITIONS:
                self._blocks.popitem(last=False)
        return np.frombuffer(b"".join(blocks.values()), METADATA)
