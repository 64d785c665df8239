"""Compares a query's vector with those of a partition: all of a small one, and a shortlist of a large one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from retold.agents.recall.ranking import Ranking, Scores, best
from retold.agents.recall.texts import Mask, Positions, Texts
from retold.projections.db.database import Connection
from retold.projections.search import vectors
from retold.projections.search.corpora import Corpus
from retold.projections.search.encoders import Vector
from retold.projections.search.quantized import QuantizedVectors
from retold.projections.search.vectors import IndexPartition

_EXACT_UP_TO = 6000  # texts, beyond which only likely ones are compared with the query
_LIKELY, _SAMPLE = 200, 200


def is_large(texts: Texts) -> bool:
    return len(texts) > _EXACT_UP_TO


@dataclass
class Comparison:
    """For one ranking. `filtered` says that the partition may hold far more texts than that."""

    connection: Connection
    partition: IndexPartition
    query: Vector
    quantized: QuantizedVectors
    filtered: bool = False
    _cosines: dict[int, float] = field(default_factory=dict)  # by the text's hash
    _typical: Texts | None = None  # a sample, which shows what cosine is usual among too many to compare

    def add_nearest(self, texts: Texts, allowed: Mask) -> Positions:
        """Shortlists the nearest by their bits, or all if few are allowed."""
        self._typical = texts.only(np.arange(0, len(texts), len(texts) // _SAMPLE))
        if np.count_nonzero(allowed) <= _EXACT_UP_TO:
            nearest = np.flatnonzero(allowed)
        else:
            nearest = self.quantized.nearest(self.connection, self.partition, self.query, texts, allowed)
        self._read([*self._typical["text"].tolist(), *texts.only(nearest)["text"].tolist()])
        return nearest

    def add_likely(self, texts: Texts, best_first: Positions) -> Positions:
        """Shortlists the first of these, and for a message the one before, which it may answer."""
        likely = best_first[:_LIKELY]
        if self.partition.corpus is Corpus.MESSAGES:
            likely = np.concatenate([likely, np.maximum(likely - 1, 0)])
        self._read(texts.only(likely)["text"].tolist())
        return likely

    def compare(self, ranking: Ranking, prior: Scores, allowed: Mask) -> Scores:
        """Gives the ranking its similarities. Returns the cosines, with -1 where there is none."""
        if is_large(ranking.texts):
            self.add_nearest(ranking.texts, allowed)
            self.add_likely(ranking.texts, best(prior, allowed, _LIKELY))
        else:
            self._read(ranking.texts["text"].tolist() if self.filtered else None)
        return self.apply_to(ranking)

    def apply_to(self, ranking: Ranking) -> Scores:
        """As `compare`, with only the texts that have been shortlisted."""
        cosines = self._of(ranking.texts)
        usual = cosines if self._typical is None else self._of(self._typical)
        if len(usual := usual[usual > -1]):
            at, centre = np.flatnonzero(cosines > -1), usual.mean() if len(usual) > 2 else 0
            ranking.similarity[at] = (cosines[at] - centre) / max(float(usual.std()), 0.05)
        return cosines

    def _read(self, hashes: Sequence[int] | None) -> None:
        wanted = None if hashes is None else sorted(set(hashes).difference(self._cosines))
        self._cosines.update(vectors.similarities(self.connection, self.partition, self.query, wanted))

    def _of(self, texts: Texts) -> Scores:
        cosines = np.full(len(texts), -1, np.float32)
        if known := sorted(self._cosines):
            at, which = texts.matching("text", np.array(known))
            cosines[at] = np.array([self._cosines[text] for text in known])[which]
        return cosines
