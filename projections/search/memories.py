"""Finds the memories of a space that bear on a query, with the index and the vectors that recall uses."""

from dataclasses import replace

import numpy as np

from retold.agents.recall.metadata import short_hash
from retold.agents.recall.query import read_query
from retold.agents.recall.ranking import Ranking, best
from retold.agents.recall.texts import Mask
from retold.agents.work.relevance import ranked
from retold.projections.db.database import column
from retold.projections.search import lookup
from retold.projections.search.comparison import Comparison
from retold.projections.search.corpora import Corpus
from retold.projections.search.encoders import Vector
from retold.projections.search.recall import SearchTools
from retold.projections.search.vectors import IndexPartition
from retold.projections.work.memories import Criteria
from retold.projections.work.records import Reader
from retold.schemas.work.details import MemoryHit
from retold.schemas.work.memories import Memory

_SIMILAR_ENOUGH = 0.2  # the cosine below which a memory with no keyword is not shown
_RELEVANCE = 1.0  # against a fit of about 2 for the best keywords, and 0.6 for each deviation of meaning
_SPARE = 20  # further candidates, which relevance may lift
_FILTERED = 400  # and yet more, if some will not pass a filter


class MemorySearch:
    """One query, which can be run with several criteria. The reader must be in a snapshot."""

    def __init__(self, reader: Reader, text: str, tools: SearchTools) -> None:
        self._reader, self._quantized = reader, tools.cache.quantized
        self._embedder = tools.embedder if tools.keyword_share < 1 else None
        self._share = tools.keyword_share if self._embedder else 1
        self._texts = tools.cache.texts(reader.connection, reader.space, Corpus.MEMORIES)
        self._vector: Vector | None = self._embedder.embed(text) if self._embedder and len(self._texts) else None
        terms = read_query(text).terms if self._share else ()
        self._postings = lookup.postings(reader.connection, reader.space, Corpus.MEMORIES, terms)

    def run(self, criteria: Criteria, count: int) -> list[MemoryHit]:
        if not len(self._texts):
            return []
        allowed = np.ones(len(self._texts), bool)
        for field, value in (("chat", criteria.workflow_id), ("owner", criteria.level)):
            if value:
                allowed &= self._texts[field] == short_hash(value)
        narrower = replace(criteria, workflow_id=None, level=None) != Criteria()
        hits, all_passed = self._among(allowed, criteria, count, _FILTERED * narrower)
        # Asking the table for all that fits is slow, so it is done only if the metadata could not tell enough.
        if len(hits) < count and (narrower or not all_passed):
            hits, _ = self._among(self._texts.numbered(self._numbers(criteria)), criteria, count)
        return sorted(hits, key=lambda hit: -hit.score)[:count]

    def _numbers(self, criteria: Criteria) -> list[int]:
        where, values = self._reader.where(criteria.conditions())
        query = f"""SELECT n FROM documents WHERE space = %s AND corpus = '{Corpus.MEMORIES}'
                    AND key IN (SELECT memory_id FROM memories t WHERE {where})"""
        return column(self._reader.connection, query, self._reader.space, *values)

    def _among(self, allowed: Mask, criteria: Criteria, count: int, more: int = 0) -> tuple[list[MemoryHit], bool]:
        if not allowed.any():
            return [], True
        reader, ranking = self._reader, Ranking(self._texts, self._postings, self._share)
        cosines = np.full(len(self._texts), -1, np.float32)
        if self._embedder and self._vector is not None:
            partition = IndexPartition(reader.space, Corpus.MEMORIES, self._embedder.name)
            comparison = Comparison(reader.connection, partition, self._vector, self._quantized)
            cosines = comparison.compare(ranking, ranking.own, allowed)
        scores = ranking.match()
        wanted = 2 * count + _SPARE
        top = best(scores, allowed & ((ranking.own > 0) | (cosines > _SIMILAR_ENOUGH)), wanted + more)
        where, values = reader.where(criteria.conditions())
        rows = reader.connection.execute(
            f"""SELECT s.at, to_json(t)::text, now() FROM unnest(%b::int[], %b::int[]) AS s (at, n),
                LATERAL (SELECT key FROM documents
                         WHERE space = %s AND corpus = '{Corpus.MEMORIES}' AND n = s.n OFFSET 0) d,
                LATERAL (SELECT * FROM memories t WHERE memory_id = d.key AND space = %s OFFSET 0) t
                WHERE {where} LIMIT {wanted}""",
            [top.tolist(), self._texts.numbers[top].tolist(), reader.space, reader.space, *values],
        )
        hits = []
        for at, body, now in rows:
            memory = ranked(Memory.model_validate_json(body), now)
            # A semantic search is ordered by meaning alone.
            score = float(scores[at]) + _RELEVANCE * memory.relevance if self._share else float(cosines[at])
            similarity = round(float(cosines[at]), 4) if cosines[at] > -1 else None
            hits.append(MemoryHit.model_validate(vars(memory) | {"score": round(score, 4), "similarity": similarity}))
        return hits, len(hits) == len(top)
