"""Chooses, among very many messages, those that are worth scoring in full."""

from collections.abc import Collection, Sequence

import numpy as np

from retold.agents.recall.query import Query
from retold.agents.recall.ranking import (
    IN_PERIOD,
    SOON_AFTER,
    Ranking,
    best,
    by_circumstance,
    by_period,
    by_substance,
    contenders,
)
from retold.agents.recall.texts import Mask, Numbers, Positions

_BY_KEYWORDS = 500  # and five more for each hit that is asked for


def roughly_best(
    ranking: Ranking, query: Query, speakers: Sequence[Collection[int]], naming: Numbers, allowed: Mask, count: int
) -> Positions:
    """Best first. Keywords alone choose a pool, in which the query's speakers and its period each have a share."""
    texts, wanted, groups = ranking.texts, _BY_KEYWORDS + 5 * count, [allowed]
    theirs = allowed
    if speakers:
        theirs = allowed & ranking.owned_by([one for same in speakers for one in same])
        groups += theirs, allowed & texts.numbered(naming)
    if query.period:
        nearness = by_period(texts, query.period)
        groups += allowed & (nearness > SOON_AFTER / 8), theirs & (nearness >= IN_PERIOD)
    by_keywords, unit = ranking.roughly_by_keywords()
    pooled = np.zeros(len(texts), bool)
    for group in groups:
        pooled[contenders(by_keywords, group, wanted)] = True
    pool = np.flatnonzero(pooled)
    own, by_keywords = texts.only(pool), by_keywords[pool]
    scores = by_keywords * np.float32(unit) + by_circumstance(own, query, speakers, naming) + by_substance(own, query)
    # With no vectors, only a text with a keyword is a hit, however well the others score.
    chosen = np.zeros(len(pool), bool)
    for among in (np.ones(len(pool), bool), by_keywords > 0):
        chosen[best(scores, among, wanted)] = True
    return np.asarray(pool[best(scores, chosen, 2 * wanted)])
