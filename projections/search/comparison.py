"""Compares a query's vector with those of a partition: all of a small one, and a shortlist of a large one."""

import numpy as np

from retold.agents.recall.ranking import Mask, Ranking, Scores, best
from retold.projections.db.database import Connection
from retold.projections.search import vectors
from retold.projections.search.encoders import Vector
from retold.projections.search.quantized import QuantizedVectors
from retold.projections.search.vectors import IndexPartition

_EXACT_UP_TO = 6000  # texts, beyond which only likely ones are compared with the query
_LIKELY, _SAMPLE = 200, 200


def compare(
    connection: Connection,
    partition: IndexPartition,
    query: Vector,
    ranking: Ranking,
    prior: Scores,
    allowed: Mask,
    *,
    quantized: QuantizedVectors,
    filtered: bool = False,
) -> Scores:
    """Gives the ranking its similarities. Returns the cosines, with -1 where there is none.

    `filtered` says that the partition may hold far more texts than the ranking.
    """
    cosines, texts = np.full(len(ranking.metadata), -1, np.float32), ranking.metadata["text"]
    typical = np.arange(len(texts))
    wanted: list[int] | None
    if len(texts) > _EXACT_UP_TO:
        typical = typical[:: len(texts) // _SAMPLE]
        few = np.count_nonzero(allowed) <= _EXACT_UP_TO
        likely = np.flatnonzero(allowed) if few else best(prior, allowed, _LIKELY)
        hashes = {*texts[np.concatenate([typical, likely, np.maximum(likely - 1, 0)])].tolist()}
        if not few:
            hashes.update(quantized.nearest(connection, partition, query, ranking.metadata, allowed))
        wanted = list(hashes)
    else:
        wanted = np.unique(texts).tolist() if filtered else None
    known, found = vectors.similarities(connection, partition, query, wanted)
    if len(known):
        may_have = np.zeros(1 << 16, bool)  # spares most of a large space the binary search
        may_have[known & 0xFFFF] = True
        has = may_have[texts & 0xFFFF]
        at = np.minimum(np.searchsorted(known, texts[has]), len(known) - 1)
        cosines[has] = np.where(known[at] == texts[has], found[at], -1)
        has = cosines > -1
        usual = cosines[typical][has[typical]]
        if len(usual):
            centre = usual.mean() if len(usual) > 2 else 0
            ranking.similarity[has] = (cosines[has] - centre) / max(float(usual.std()), 0.05)
    return cosines
