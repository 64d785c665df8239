"""Caches binary-quantized vectors in this process, to shortlist candidates in large spaces."""

# pgvector's own index is slower. With pgvector 0.8.1 and 10,000 chat messages embedded by all-MiniLM-L6-v2,
# for a shortlist of 300 (so ef_search = 300), and the share of the exact best 10 that it holds:
#
#                       median query   inserts a second   recall
#   this cache              0.5 ms           4,300         0.990
#   HNSW on halfvec         4.3 ms             630         0.999
#   HNSW on the bits        3.7 ms           1,000         0.988
#
# HNSW also needs an index for each model's dimensions, and filters by space and visibility only after its search.

from functools import lru_cache
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from retold.agents.recall.ranking import best
from retold.agents.recall.texts import Mask, Positions, Texts
from retold.projections.db.database import Connection
from retold.projections.search.encoders import Vector
from retold.projections.search.vectors import NEAREST, IndexPartition, rows_of

_CACHED_PARTITIONS = 8
_LOOKED_UP = 5000  # missing texts, beyond which reading the whole partition is quicker
_AT_ONCE = 1 << 14  # texts, whose intermediate results then stay in the processor's cache


class _Bits:
    """By each text's number. A text's bits never change, so they hold for as long as the number has that text."""

    def __init__(self, words: int) -> None:
        self.texts: NDArray[np.int64] = np.zeros(0, np.int64)
        self.bits: NDArray[np.uint64] = np.zeros((words, 0), np.uint64)
        self.lock = Lock()

    def fill(self, connection: Connection, partition: IndexPartition, of: Texts) -> Positions:
        """Returns the positions of those that have no vector yet."""
        texts = of.by_number["text"]
        if (short := len(texts) - len(self.texts)) > 0:
            self.texts, self.bits = np.pad(self.texts, (0, short)), np.pad(self.bits, ((0, 0), (0, short)))
        missing = np.flatnonzero(self.texts[: len(texts)] != texts)
        if not len(unknown := of.positions(missing)):
            return unknown
        wanted = np.unique(texts[of.numbers[unknown]]).tolist() if len(unknown) <= _LOOKED_UP else None
        rows, parameters = rows_of(partition, wanted)
        [(packed,)] = connection.execute(
            f"""SELECT string_agg(int8send(text_hash) || substr(varbit_send(signs::bit({64 * len(self.bits)})), 5), '')
                FROM {rows}""",
            parameters,
            prepare=False,
            binary=True,
        )
        if packed:
            found = np.frombuffer(packed, np.dtype([("text", ">i8"), ("bits", np.uint64, (len(self.bits),))]))
            known = found["text"].astype(np.int64)
            order = np.argsort(known)
            at = order[np.minimum(np.searchsorted(known[order], texts[missing]), len(known) - 1)]
            has = known[at] == texts[missing]
            self.texts[missing[has]] = known[at[has]]
            self.bits[:, missing[has]] = found["bits"][at[has]].T
            return of.positions(missing[~has])
        return unknown

    def agreeing(self, wanted: NDArray[np.uint64]) -> NDArray[np.uint16]:
        """By number, how many bits are the same as these."""
        counts, opposite = np.empty(len(self.texts), np.uint16), ~wanted[:, None]
        for start in range(0, len(counts), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            np.bitwise_count(self.bits[:, part] ^ opposite).sum(axis=0, dtype=np.uint16, out=counts[part])
        return counts


class QuantizedVectors:
    def __init__(self) -> None:
        self._of = lru_cache(_CACHED_PARTITIONS)(lambda _partition, words: _Bits(words))

    def nearest(
        self, connection: Connection, partition: IndexPartition, query: Vector, texts: Texts, allowed: Mask
    ) -> Positions:
        """Of the allowed texts whose bits agree best with the query's."""
        wanted = np.packbits(np.pad(query > 0, (0, -len(query) % 64))).view(np.uint64)
        quantized, among = self._of(partition, len(wanted)), allowed.copy()
        with quantized.lock:
            among[quantized.fill(connection, partition, texts)] = False
            agreeing = quantized.agreeing(wanted)
        return best(agreeing.take(texts.numbers), among, NEAREST)
