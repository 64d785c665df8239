"""Scores every text of a space against a query: by keywords, by meaning, and by its place in the conversation."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from retold.agents.recall.metadata import Metadata, Postings, Trait
from retold.agents.recall.query import Period, Query

Scores = NDArray[np.float32]
Mask = NDArray[np.bool_]

K1, B = 1.2, 0.5
SESSION_GAP = 6 * 3600 * 10**6
"""A longer silence starts a new session, and the messages on either side of it are no neighbours."""
_DAY = 86400 * 10**6

# docs/recall.md says how the weights were chosen and checked.
KEYWORDS, ALL_KEYWORDS, WITH_PREVIOUS, WITH_NEIGHBOURS, MEANING = 1.0, 1.5, 1.0, 1.1, 0.7
ANSWERS, NEAR, SAME_SESSION = 0.2, 0.08, 0.45
SPEAKER, FIRST_SPEAKER, SPOKEN_OF = 3.1, 0.9, 2.3
IN_PERIOD, SOON_AFTER, EXACT_DAY = 3.0, 0.8, 1.5
LENGTH, ASKS, TELLS_WHEN, NAMES_A_PLACE, FIRST_PERSON = 0.75, -0.5, 1.8, 1.1, 0.8
ITS_ITEM = 0.4
_LONG = 30  # terms, beyond which length says no more


class Ranking:
    """Positions follow `metadata`, which is in the order of the conversation. Statistics are of these texts alone."""

    def __init__(self, metadata: Metadata, postings: Sequence[Postings], keyword_share: float) -> None:
        self.metadata = metadata
        self._keywords, self._meaning = min(1, 2 * keyword_share), min(1, 2 - 2 * keyword_share)
        self._numbers = np.full(int(metadata["n"].max()) + 1, -1, dtype=np.int32)
        self._numbers[metadata["n"]] = np.arange(len(metadata))
        self._length = metadata["length"].astype(np.float32)
        norm = K1 * (1 - B + B * self._length / max(float(self._length.mean()), 1))
        self._terms = [self._bm25(of_term, norm.astype(np.float32)) for of_term in postings]

        self.own = self._spread(reach=(0,))
        self._top = float(self.own.max()) or 1.0
        self.similarity: Scores = np.zeros(len(metadata), np.float32)  # in standard deviations; 0 where unknown

    def positions(self, numbers: NDArray[np.uint32]) -> NDArray[np.int32]:
        """Of those that are among the ranked texts."""
        found = self._numbers[numbers[numbers < len(self._numbers)]]
        return found[found >= 0]

    def _bm25(self, postings: Postings, norm: Scores) -> tuple[NDArray[np.int32], Scores]:
        postings = postings[postings["n"] < len(self._numbers)]
        postings = postings[self._numbers[postings["n"]] >= 0]
        at, count = self._numbers[postings["n"]], postings["count"].astype(np.float32)
        idf = np.float32(np.log(1 + (len(self.metadata) - len(at) + 0.5) / (len(at) + 0.5)))
        return at, (idf * count * (K1 + 1) / (count + norm[at])).astype(np.float32)

    @cached_property
    def _session(self) -> NDArray[np.int32]:
        breaks = (np.diff(self.metadata["time"]) > SESSION_GAP) | (np.diff(self.metadata["chat"]) != 0)
        return np.concatenate([[False], breaks]).cumsum(dtype=np.int32)

    def _spread(self, reach: Sequence[int]) -> Scores:
        """BM25 in which a text also has the terms of those so many places before it."""
        total = np.zeros(len(self.metadata), np.float32)
        for at, score in self._terms:
            best = np.zeros_like(total)
            for step in reach:
                to = np.clip(at + step, 0, len(total) - 1)
                kept = (to - at == step) & (self._session[to] == self._session[at]) if step else slice(None)
                to = to[kept]
                best[to] = np.maximum(best[to], score[kept])
            total += best
        return total

    def _shifted(self, values: Scores, step: int) -> Scores:
        return np.asarray(np.roll(values, step) * (np.roll(self._session, step) == self._session))

    def _has(self, trait: Trait) -> Mask:
        return np.asarray(self.metadata["traits"] & trait.value, bool)

    def owned_by(self, owners: Collection[int]) -> Mask:
        owned = np.zeros(len(self.metadata), bool)
        for owner in owners:
            owned |= self.metadata["owner"] == owner
        return owned

    def match(self) -> Scores:
        """How well each text itself fits."""
        return np.asarray(self._keywords * 2 * self.own / self._top + self._meaning * 0.6 * self.similarity)

    @cached_property
    def by_keywords(self) -> Scores:
        counts = np.zeros(len(self.metadata), np.int16)
        for at, _ in self._terms:
            counts[at] += 1
        spread = WITH_PREVIOUS * self._spread((0, 1)) + WITH_NEIGHBOURS * self._spread((0, 1, 2, -1, -2))
        complete = ALL_KEYWORDS * (counts == max(1, len(self._terms))).astype(np.float32)
        return np.asarray(self._keywords * ((KEYWORDS * self.own + spread) / self._top + complete))

    def in_conversation(self) -> Scores:
        """A message inherits from a question just before it, from its neighbours, and from its session."""
        good = np.maximum(self.match(), 0)
        starts = np.flatnonzero(np.diff(self._session, prepend=-1))
        near = self._shifted(good, -1) + self._shifted(good, 2)
        inherited = ANSWERS * self._shifted(good * self._has(Trait.HAS_QUESTION), 1) + NEAR * near
        session = SAME_SESSION * np.maximum.reduceat(good, starts)[self._session]
        return np.asarray(self.by_keywords + self._meaning * MEANING * self.similarity + inherited + session)

    def by_circumstance(self, query: Query, speakers: Sequence[Collection[int]], naming: Postings) -> Scores:
        """`speakers` are the senders whom the query names, in its order; `naming` the texts with their names."""
        scores = np.zeros(len(self.metadata), np.float32)
        if len(speakers) == 1:
            theirs = self.owned_by(speakers[0])
            scores[self._in_groups(self.positions(naming["n"]))] = SPOKEN_OF
            scores[theirs] = SPEAKER
        elif speakers:
            lead = 0 if query.asks("of_both") else FIRST_SPEAKER
            scores += (SPEAKER - lead) * self.owned_by([owner for one in speakers for owner in one])
            scores += lead * self.owned_by(speakers[0])
        if query.period:
            scores += self._by_period(query.period)
        return scores

    def _in_groups(self, at: NDArray[np.int32]) -> NDArray[np.int32]:
        """Between two people a name is only a way to address the other. Among more, it may speak of them."""
        around = np.clip(at[:, None] + np.arange(-6, 7), 0, len(self.metadata) - 1)
        same_chat = self.metadata["chat"][around] == self.metadata["chat"][at, None]
        owners = np.sort(np.where(same_chat, self.metadata["owner"][around], self.metadata["owner"][at, None]), axis=1)
        voices = 1 + np.count_nonzero(np.diff(owners, axis=1), axis=1)
        return np.asarray(at[voices != 2])

    def _by_period(self, period: Period) -> Scores:
        days = self.metadata["time"] // _DAY
        first, last = int(days.min()), int(days.max())
        after = period.days_since(np.arange(first, last + 1))[days - first]
        fading = np.exp(-after / 7).astype(np.float32)  # things are told in the days after they happen
        scores: Scores = np.where(after == 0, IN_PERIOD, SOON_AFTER * fading) + EXACT_DAY * bool(period.day) * fading
        return scores

    def by_substance(self, query: Query) -> Scores:
        """Statements about oneself go before chatter. It counts for less when the query is just a word or two."""
        scores: Scores = LENGTH * np.log1p(np.minimum(self._length, _LONG)) + ASKS * self._has(Trait.ENDS_IN_QUESTION)
        scores += FIRST_PERSON * self._has(Trait.FIRST_PERSON)
        scores *= 1 if len(query.text.split()) > 3 else 0.3
        scores += NAMES_A_PLACE * query.asks("where") * self._has(Trait.NAMES_A_PLACE)
        return scores + TELLS_WHEN * query.asks("when") * self._has(Trait.TELLS_WHEN)

    def by_items(self, similarities: Mapping[int, float]) -> Scores:
        """For a text's number, how like the query its best item is. One sentence says more than a long message does."""
        scores = np.zeros(len(self.metadata), np.float32)
        for n, similarity in similarities.items():
            scores[self.positions(np.array([n], np.uint32))] = self._meaning * ITS_ITEM * max(similarity, 0)
        return scores


def best(scores: Scores, among: Mask, count: int) -> NDArray[np.intp]:
    """The positions of the highest scores, highest first. Of equals, the later."""
    at = np.flatnonzero(among)
    if len(at) > count:
        at = at[scores[at] >= np.partition(scores[at], -count)[-count]]
    return at[np.argsort(scores[at], kind="stable")][::-1][:count]
