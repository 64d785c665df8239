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

from retold.agents.recall.metadata import Metadata
from retold.agents.recall.ranking import Mask
from retold.projections.db.database import Connection
from retold.projections.search.encoders import Vector
from retold.projections.search.vectors import NEAREST, IndexPartition

_CACHED_PARTITIONS = 8
_LOOKED_UP = 5000  # missing texts, beyond which reading the whole partition is quicker


class _Bits:
    """By each text's number. A text's bits never change, so they hold for as long as the number has that text."""

    def __init__(self, words: int) -> None:
        self.texts: NDArray[np.int64] = np.zeros(0, np.int64)
        self.bits: NDArray[np.uint64] = np.zeros((words, 0), np.uint64)
        self.lock = Lock()

    def fill(
        self, connection: Connection, partition: IndexPartition, numbers: NDArray[np.intp], texts: NDArray[np.int64]
    ) -> None:
        if (short := int(numbers.max()) + 1 - len(self.texts)) > 0:
            self.texts = np.pad(self.texts, (0, short + 4096))
            self.bits = np.pad(self.bits, ((0, 0), (0, short + 4096)))
        if not len(missing := np.flatnonzero(self.texts[numbers] != texts)):
            return
        rows, wanted = "vectors WHERE shelf = %(partition)s", None
        if len(missing) <= _LOOKED_UP:
            rows = f"unnest(%(wanted)b::bigint[]) s (h), LATERAL (SELECT * FROM {rows} AND text_hash = h OFFSET 0) v"
            wanted = np.unique(texts[missing]).tolist()
        [(packed,)] = connection.execute(
            f"""SELECT string_agg(int8send(text_hash) || substr(varbit_send(signs::bit({64 * len(self.bits)})), 5), '')
                FROM {rows}""",
            {"partition": partition.id, "wanted": wanted},
            binary=True,
        )
        if packed:
            found = np.frombuffer(packed, np.dtype([("text", ">i8"), ("bits", np.uint64, (len(self.bits),))]))
            known = found["text"].astype(np.int64)
            order = np.argsort(known)
            at = order[np.minimum(np.searchsorted(known[order], texts[missing]), len(known) - 1)]
            has = known[at] == texts[missing]
            self.texts[numbers[missing[has]]] = known[at[has]]
            self.bits[:, numbers[missing[has]]] = found["bits"][at[has]].T


class QuantizedVectors:
    def __init__(self) -> None:
        self._of = lru_cache(_CACHED_PARTITIONS)(lambda _partition, words: _Bits(words))

    def nearest(
        self, connection: Connection, partition: IndexPartition, query: Vector, metadata: Metadata, allowed: Mask
    ) -> list[int]:
        """The hashes of the allowed texts whose bits agree best with the query's."""
        wanted = np.packbits(np.pad(query > 0, (0, -len(query) % 64))).view(np.uint64)
        quantized = self._of(partition, len(wanted))
        numbers, texts = metadata["n"].astype(np.intp), np.ascontiguousarray(metadata["text"])
        with quantized.lock:
            quantized.fill(connection, partition, numbers, texts)
            distances = np.zeros(len(quantized.texts), np.uint16)
            for bits, word in zip(quantized.bits, wanted, strict=True):
                distances += np.bitwise_count(bits ^ word)
            among = np.flatnonzero(allowed & (quantized.texts[numbers] == texts))
        if len(among) > NEAREST:
            among = among[np.argpartition(distances[numbers[among]], NEAREST)[:NEAREST]]
        return list(texts[among].tolist())
