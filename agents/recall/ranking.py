"""Scores every text of a space against a query: by keywords, by meaning, and by its place in the conversation."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from retold.agents.recall.metadata import Postings, Trait
from retold.agents.recall.query import Period, Query
from retold.agents.recall.texts import Mask, Numbers, Positions, Texts

Scores = NDArray[np.float32]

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
_SAMPLED = 31
_STEPS = 80  # of a term's rough score, so that its three parts add up to a byte
_TRAITS = 1 << len(Trait)
REACH = 2
"""How far from a message the others are whose words count for it."""


class Ranking:
    """Positions follow `texts`, which are in the order of the conversation. Statistics are of these texts alone."""

    def __init__(self, texts: Texts, postings: Sequence[Postings], keyword_share: float) -> None:
        self.texts = texts
        self._keywords, self._meaning = min(1, 2 * keyword_share), min(1, 2 - 2 * keyword_share)
        usual_length = max(float(texts["length"].mean(dtype=np.float32)), 1)
        self._terms = [self._bm25(of_term, usual_length) for of_term in postings]
        self.own: Scores = np.zeros(len(texts), np.float32)
        for at, score in self._terms:
            np.add.at(self.own, at, score)
        self._top = float(self.own.max()) or 1.0
        self.has_keywords = any(len(at) for at, _ in self._terms)
        self.similarity: Scores = np.zeros(len(texts), np.float32)  # in standard deviations; 0 where unknown

    def _bm25(self, postings: Postings, usual_length: float) -> tuple[Positions, Scores]:
        places, count = self.texts.places.take(postings["n"], mode="clip"), postings["count"].astype(np.float32)
        if not (kept := places >= 0).all():
            places, count = places[kept], count[kept]
        at = places.astype(np.intp)
        norm = K1 * (1 - B + B * self.texts["length"].take(at).astype(np.float32) / usual_length)
        idf = np.float32(np.log(1 + (len(self.texts) - len(at) + 0.5) / (len(at) + 0.5)))
        return at, np.asarray(idf * count * (K1 + 1) / (count + norm), np.float32)

    def narrowed(self, kept: Mask) -> "Ranking":
        """Of some of the texts, with the statistics of all. Each keeps its scores if its neighbours are kept too."""
        narrow, positions = copy(self), np.flatnonzero(kept)
        narrow.texts = self.texts.only(positions)
        narrow.own, narrow.similarity, narrow._terms = self.own[positions], self.similarity[positions], []
        for at, score in self._terms:
            inside = np.flatnonzero(kept.take(at))
            narrow._terms.append((np.searchsorted(positions, at[inside]), score[inside]))
        return narrow

    @cached_property
    def _session(self) -> NDArray[np.int32]:
        breaks = (np.diff(self.texts["time"]) > SESSION_GAP) | (np.diff(self.texts["chat"]) != 0)
        return np.concatenate([[False], breaks]).cumsum(dtype=np.int32)

    def _spread(self, reach: Sequence[int]) -> Scores:
        """BM25 in which a text also has the terms of those so many places before it."""
        total = np.zeros(len(self.texts), np.float32)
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
        return np.asarray(self.texts["traits"] & trait.value, bool)

    def owned_by(self, owners: Collection[int]) -> Mask:
        return self.texts.having("owner", list(owners))

    def match(self) -> Scores:
        """How well each text itself fits."""
        return np.asarray(self._keywords * 2 * self.own / self._top + self._meaning * 0.6 * self.similarity)

    @cached_property
    def by_keywords(self) -> Scores:
        counts = np.zeros(len(self.texts), np.int16)
        for at, _ in self._terms:
            counts[at] += 1
        spread = WITH_PREVIOUS * self._spread((0, 1)) + WITH_NEIGHBOURS * self._spread((0, 1, 2, -1, -2))
        complete = ALL_KEYWORDS * (counts == max(1, len(self._terms))).astype(np.float32)
        return np.asarray(self._keywords * ((KEYWORDS * self.own + spread) / self._top + complete))

    def roughly_by_keywords(self) -> tuple[NDArray[np.uint16], float]:
        """As `by_keywords` in whole numbers, with their unit. Its three parts weigh alike, and sessions never end."""
        size, unit = len(self.texts), self._top / _STEPS
        scores, counts = np.zeros(size, np.uint16), np.zeros(size, np.uint8)
        for at, score in self._terms:
            padded = np.zeros(size + 2 * REACH, np.uint8)
            own = padded[REACH:-REACH]
            own[at] = (score / unit + 1).astype(np.uint8)
            counts += (own > 0).view(np.uint8)
            pairs = np.maximum(padded[:-1], padded[1:])
            scores += own + pairs[1:-2] + np.maximum(np.maximum(pairs[:-3], pairs[3:]), own)
        weight = (KEYWORDS + WITH_PREVIOUS + WITH_NEIGHBOURS) / 3 / _STEPS
        scores[counts == max(1, len(self._terms))] += round(ALL_KEYWORDS / weight)
        return scores, self._keywords * weight

    def in_conversation(self) -> Scores:
        """A message inherits from a question just before it, from its neighbours, and from its session."""
        good = np.maximum(self.match(), 0)
        starts = np.flatnonzero(np.diff(self._session, prepend=-1))
        near = self._shifted(good, -1) + self._shifted(good, 2)
        inherited = ANSWERS * self._shifted(good * self._has(Trait.HAS_QUESTION), 1) + NEAR * near
        session = SAME_SESSION * np.maximum.reduceat(good, starts)[self._session]
        return np.asarray(self.by_keywords + self._meaning * MEANING * self.similarity + inherited + session)

    def by_items(self, similarities: Mapping[int, float]) -> Scores:
        """For a text's number, how like the query its best item is. One sentence says more than a long message does."""
        scores = np.zeros(len(self.texts), np.float32)
        at = self.texts.positions(list(similarities))
        scores[at] = [self._meaning * ITS_ITEM * max(similarities[n], 0) for n in self.texts.numbers[at].tolist()]
        return scores


def by_circumstance(texts: Texts, query: Query, speakers: Sequence[Collection[int]], spoken_of: Numbers) -> Scores:
    """`speakers` are the senders whom the query names, in its order; `spoken_of` the texts that speak of them."""
    scores = np.zeros(len(texts), np.float32)
    if len(speakers) == 1:
        scores[texts.positions(spoken_of)] = SPOKEN_OF
        scores[texts.having("owner", list(speakers[0]))] = SPEAKER
    elif speakers:
        lead = 0 if query.asks("of_both") else FIRST_SPEAKER
        scores[texts.having("owner", [owner for one in speakers for owner in one])] = SPEAKER - lead
        scores[texts.having("owner", list(speakers[0]))] = SPEAKER
    if query.period:
        scores += by_period(texts, query.period)
    return scores


def by_period(texts: Texts, period: Period) -> Scores:
    days = texts["time"] // _DAY
    first, last = int(days.min()), int(days.max())
    after = period.days_since(np.arange(first, last + 1))
    fading = np.exp(-after / 7).astype(np.float32)  # things are told in the days after they happen
    scores = np.where(after == 0, IN_PERIOD, SOON_AFTER * fading) + EXACT_DAY * bool(period.day) * fading
    return np.asarray(scores.astype(np.float32).take(days - first))


def by_substance(texts: Texts, query: Query) -> Scores:
    """Statements about oneself go before chatter. It counts for less when the query is just a word or two."""
    length, traits = np.divmod(np.arange((_LONG + 1) * _TRAITS), _TRAITS)  # each kind of text is scored once
    has = {trait: traits & trait.value > 0 for trait in Trait}
    scores = LENGTH * np.log1p(length) + ASKS * has[Trait.ENDS_IN_QUESTION] + FIRST_PERSON * has[Trait.FIRST_PERSON]
    scores *= 1 if len(query.text.split()) > 3 else 0.3
    scores += NAMES_A_PLACE * query.asks("where") * has[Trait.NAMES_A_PLACE]
    scores += TELLS_WHEN * query.asks("when") * has[Trait.TELLS_WHEN]
    kinds = np.minimum(texts["length"], _LONG) * _TRAITS + texts["traits"]
    return np.asarray(scores.astype(np.float32).take(kinds))


def in_groups(texts: Texts, at: Positions) -> Positions:
    """Between two people a name is only a way to address the other. Among more, it may speak of them."""
    around, own = texts.numbers.take(at[:, None] + np.arange(-6, 7), mode="clip"), texts.numbers[at, None]
    chat, owner = texts.by_number["chat"], texts.by_number["owner"]
    owners = np.sort(np.where(chat[around] == chat[own], owner[around], owner[own]), axis=1)
    voices = 1 + np.count_nonzero(np.diff(owners, axis=1), axis=1)
    return np.asarray(at[voices != 2])


def contenders(scores: Scores | NDArray[np.uint16], among: Mask, count: int) -> Positions:
    """Positions that include those of the highest scores: about 30 times as many, at a small part of a sort's cost."""
    if len(sample := scores[::_SAMPLED][among[::_SAMPLED]]) <= count:
        return np.flatnonzero(among)
    least = np.sort(sample)[-count]
    if len(above := np.flatnonzero(among & (scores > least))) >= count:
        return above
    return np.concatenate([np.flatnonzero(among & (scores == least))[-count:], above])


def best(scores: Scores | NDArray[np.uint16], among: Mask, count: int) -> Positions:
    """The positions of the highest scores, highest first. Of equals, the later."""
    at = contenders(scores, among, count)
    if len(at) > count:
        least = np.sort(found := scores[at])[-count]  # `partition` is slow among many equals
        at = np.concatenate([at[found == least][-count:], at[found > least]])
    return at[np.argsort(scores[at], kind="stable")][::-1][:count]
