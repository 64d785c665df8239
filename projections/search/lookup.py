"""Reads the keyword index for a query."""

from collections import OrderedDict
from collections.abc import Sequence
from threading import Lock

import numpy as np

from retold.agents.recall.metadata import METADATA, POSTING, Metadata, Postings
from retold.agents.recall.texts import Texts
from retold.projections.db.database import Connection
from retold.projections.search.corpora import Corpus
from retold.projections.search.index import METADATA_TERM, TEXTS_A_BLOCK
from retold.projections.search.quantized import QuantizedVectors

_CACHED_PARTITIONS, _CACHED_FROM = 8, 2000
_PARTITION = "space = %(space)s AND corpus = %(corpus)s"
_BLOCKS = f"FROM postings WHERE {_PARTITION} AND term = '{METADATA_TERM}'"
_VERSION = f"SELECT tableoid || ' ' || xmin FROM index_partitions WHERE {_PARTITION}"
_BLOCK_VERSIONS = "string_agg(int8send(block::bigint << 32 | xmin::text::bigint), '')"


def postings(connection: Connection, space: str, corpus: Corpus, terms: Sequence[str]) -> list[Postings]:
    rows = connection.execute(
        """SELECT (SELECT string_agg(packed, '') FROM postings WHERE space = %s AND corpus = %s AND term = s.term)
           FROM unnest(%s::text[]) WITH ORDINALITY AS s (term, place) ORDER BY place""",
        (space, corpus.value, list(terms)),
        binary=True,
    )
    return [np.frombuffer(packed or b"", POSTING) for (packed,) in rows]


class _Partition:
    """The texts as the latest search saw them, and the versions of the rows that they were read from."""

    def __init__(self, space: str, corpus: Corpus) -> None:
        self._key, self._by_chat = {"space": space, "corpus": corpus.value}, corpus is not Corpus.MEMORIES
        self._texts, self._version, self._blocks = Texts.none(), "", b""
        self._lock = Lock()

    def texts(self, connection: Connection) -> Texts:
        with self._lock:
            if not (len(self._texts) and self._read_changes(connection)):
                query = f"SELECT ({_VERSION}), {_BLOCK_VERSIONS}, string_agg(packed, '') {_BLOCKS}"
                [(version, blocks, packed)] = connection.execute(query, self._key, binary=True)
                self._texts = Texts.none().replacing(np.zeros(0, int), _entries(packed), by_chat=self._by_chat)
                self._version, self._blocks = version, blocks
            return self._texts

    def _read_changes(self, connection: Connection) -> bool:
        """False if all must be read again, as after a rebuild."""
        query = f"""SELECT version, CASE WHEN version <> %(known)s THEN (SELECT {_BLOCK_VERSIONS} {_BLOCKS}) END
                    FROM (SELECT ({_VERSION})) v (version)"""
        [(version, blocks)] = connection.execute(query, self._key | {"known": self._version}, binary=True)
        if version == self._version:
            return True
        if not blocks or version.split()[0] != self._version.split()[0]:
            return False
        now, before = (np.frombuffer(packed, ">i8").astype(np.int64) for packed in (blocks, self._blocks))
        changed = np.unique(np.setxor1d(now, before, assume_unique=True) >> 32)
        query = f"""SELECT string_agg((SELECT packed {_BLOCKS} AND block = s.block), '')
                    FROM unnest(%(changed)b::int[]) AS s (block)"""
        [(packed,)] = connection.execute(query, self._key | {"changed": changed.tolist()}, binary=True)
        if self._texts.contradict(entries := _entries(packed)):
            return False
        numbers = (changed[:, None] * TEXTS_A_BLOCK + np.arange(TEXTS_A_BLOCK)).ravel()
        self._texts = self._texts.replacing(numbers, entries, by_chat=self._by_chat)
        self._version, self._blocks = version, blocks
        return True


def _entries(packed: bytes | None) -> Metadata:
    return np.frombuffer(packed or b"", METADATA)


class MetadataCache:
    """Keeps the metadata of a few large spaces of one database, and reads only the blocks of it that change."""

    def __init__(self) -> None:
        self._partitions: OrderedDict[tuple[str, Corpus], _Partition] = OrderedDict()
        self._lock = Lock()
        self.quantized = QuantizedVectors()

    def texts(self, connection: Connection, space: str, corpus: Corpus) -> Texts:
        """In the order of the conversation, or for memories of their numbers. The connection must be in a snapshot."""
        with self._lock:
            partition = self._partitions.get((space, corpus)) or _Partition(space, corpus)
        texts = partition.texts(connection)
        with self._lock:
            self._partitions.pop((space, corpus), None)
            if len(texts) >= _CACHED_FROM:
                self._partitions[space, corpus] = partition
            while len(self._partitions) > _CACHED_PARTITIONS:
                self._partitions.popitem(last=False)
        return texts
