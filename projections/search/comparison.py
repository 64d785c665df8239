"""Compares a query's vector with those of a shelf: with all of a small one, and the likely ones of a large one."""

import numpy as np

from retold.agents.recall.ranking import Mask, Ranking, Scores, best
from retold.projections.db.database import Connection
from retold.projections.search import vectors
from retold.projections.search.encoders import Vector
from retold.projections.search.signs import SignCache
from retold.projections.search.vectors import Shelf

_EXACT_UP_TO = 6000  # texts, beyond which only likely ones are compared with the query
_LIKELY, _SAMPLE = 200, 200


def compare(
    connection: Connection,
    shelf: Shelf,
    query: Vector,
    ranking: Ranking,
    promise: Scores,
    allowed: Mask,
    *,
    signs: SignCache,
    filtered: bool = False,
) -> Scores:
    """Gives the ranking its similarities. Returns the cosines, with -1 where there is none.

    `filtered` says that the shelf may be far larger than the ranking's cards.
    """
    cosines, texts = np.full(len(ranking.cards), -1, np.float32), ranking.cards["text"]
    typical = np.arange(len(texts))
    wanted: list[int] | None
    if len(texts) > _EXACT_UP_TO:
        typical = typical[:: len(texts) // _SAMPLE]
        few = np.count_nonzero(allowed) <= _EXACT_UP_TO
        likely = np.flatnonzero(allowed) if few else best(promise, allowed, _LIKELY)
        hashes = {*texts[np.concatenate([typical, likely, np.maximum(likely - 1, 0)])].tolist()}
        if not few:
            hashes.update(signs.nearest(connection, shelf, query, ranking.cards, allowed))
        wanted = list(hashes)
    else:
        wanted = np.unique(texts).tolist() if filtered else None
    known, found = vectors.similarities(connection, shelf, query, wanted)
    if len(known):
        sieve = np.zeros(1 << 16, bool)  # spares most of a large space the binary search
        sieve[known & 0xFFFF] = True
        has = sieve[texts & 0xFFFF]
        at = np.minimum(np.searchsorted(known, texts[has]), len(known) - 1)
        cosines[has] = np.where(known[at] == texts[has], found[at], -1)
        has = cosines > -1
        usual = cosines[typical][has[typical]]
        if len(usual):
            centre = usual.mean() if len(usual) > 2 else 0
            ranking.similarity[has] = (cosines[has] - centre) / max(float(usual.std()), 0.05)
    return cosines
