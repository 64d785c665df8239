"""Finds the messages, facts and items of a space that bear on a query."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np
from psycopg.errors import InFailedSqlTransaction

from retold.agents.recall.hits import FactHit, Filters, ItemHit, MessageHit, Recalled
from retold.agents.recall.metadata import POSTING, microseconds, short_hash
from retold.agents.recall.query import MAX_QUERY, Query, read_query
from retold.agents.recall.ranking import REACH, Ranking, Scores, best, by_circumstance, by_substance, in_groups
from retold.agents.recall.shortlist import roughly_best
from retold.agents.recall.terms import terms
from retold.agents.recall.texts import Mask, Numbers, Texts
from retold.projections.db.database import Connection
from retold.projections.items.reading import ItemFilter, ItemReader
from retold.projections.search import fact_hits, hit_rows, lookup, visible_facts
from retold.projections.search.comparison import Comparison, is_large
from retold.projections.search.corpora import Corpus
from retold.projections.search.encoders import Embedder, Reranker, Vector
from retold.projections.search.naming import named_in
from retold.projections.search.vectors import IndexPartition
from retold.projections.visible.bounds import REPLIES, SHARED_OR_OWN
from retold.projections.visible.items import VisibleItems
from retold.projections.visible.memory import VisibleMemory
from retold.schemas.dates import is_date

_RERANKED = _TELLING_ITEMS = 40
_SIMILAR_ENOUGH, _NEARLY_THE_SAME = 0.2, 0.65


@dataclass(frozen=True)
class SearchTools:
    """The cache, the models and the weight of keywords that a search uses."""

    cache: lookup.MetadataCache
    embedder: Embedder | None = None
    reranker: Reranker | None = None
    keyword_share: float = 0.5


class _Candidates(NamedTuple):
    """The messages that are scored in full."""

    ranking: Ranking
    cosines: Scores
    allowed: Mask
    naming: Numbers  # of those with a speaker's name
    items: dict[int, float]


class Search:
    """With one person's `memory`, what they may not see is left out before anything is ranked."""

    def __init__(
        self,
        connection: Connection,
        space: str,
        text: str,
        filters: Filters,
        tools: SearchTools,
        memory: VisibleMemory | None = None,
    ) -> None:
        self._connection, self._space, self._text = connection, space, text[:MAX_QUERY]
        self._filters, self._tools, self._memory = filters, tools, memory
        self._embedder = tools.embedder if tools.keyword_share < 1 else None
        self._share = tools.keyword_share if self._embedder else 1
        self._rankings: dict[Corpus, tuple[Ranking, Scores] | None] = {}
        self._within: dict[str, list[int]] | None = None
        self.named = named_in(connection, space, self._text, memory)
        senders = self._senders() if self.named else set()
        self._speakers = [person for person in self.named if person.identities & senders]
        self._speaker_hashes = [[short_hash(member) for member in one.identities] for one in self._speakers]
        self._query = read_query(self._text, [word for person in self._speakers for word in person.words])

    def _senders(self) -> set[str]:
        visible = SHARED_OR_OWN if self._memory else "true"
        query = f"""SELECT id FROM unnest(%(ids)s::text[]) id WHERE EXISTS (
                        SELECT FROM messages m WHERE space = %(space)s AND sender_id = id AND {visible} OFFSET 0)"""
        named = [one for person in self.named for one in person.identities]
        return {sender for (sender,) in self._connection.execute(query, self._parameters | {"ids": named})}

    @cached_property
    def _parameters(self) -> dict[str, object]:
        own = self._memory.visibility.parameters if self._memory else {}
        return fact_hits.parameters(self._space, self._filters) | own

    @cached_property
    def _vector(self) -> Vector:
        """A question as a whole is most like other questions, so its keywords count as much."""
        assert self._embedder
        both = sum(map(self._embedder.embed, {self._query.topic, self._query.keywords or self._query.topic}))
        return np.asarray(both / (np.linalg.norm(both) or 1), np.float32)

    @cached_property
    def _similar_enough(self) -> float:
        """The cosine below which a text with no word in common is no hit. A model finds gibberish like any slang."""
        has_sense = self._embedder and self._embedder.knows_words_of(self._query.topic)
        return _SIMILAR_ENOUGH if has_sense else _NEARLY_THE_SAME

    def run(self, count: int) -> Recalled:
        if not self._text.strip():
            return Recalled(messages=[], facts=[])
        messages = self.messages(count)
        return Recalled(messages=messages, facts=self.facts(count, messages), items=self.items(count, messages))

    def messages(self, count: int) -> list[MessageHit]:
        query, texts = self._query, self._tools.cache.texts(self._connection, self._space, Corpus.MESSAGES)
        if not len(texts := self._in_time_and_chat(self._visible(texts))):
            return []
        candidates = self._shortlisted(texts, count) if is_large(texts) else self._all(texts)
        ranking, cosines, allowed, naming, items = candidates
        spoken_of = in_groups(texts, texts.positions(ranking.texts.numbers[ranking.texts.positions(naming)]))
        circumstance = by_circumstance(ranking.texts, query, self._speaker_hashes, texts.numbers[spoken_of])
        prior = circumstance + by_substance(ranking.texts, query)
        has_a_lead = ranking.has_keywords or self._speakers or cosines.max() > self._similar_enough
        scores = ranking.in_conversation() + prior + ranking.by_items(items)
        # With no word in common and no vector, only a query that is all names or has a date finds anything.
        related = (
            ((cosines > -1) & bool(has_a_lead))
            | (ranking.by_keywords > 0)
            | ((circumstance > 1) & (query.topic == query.text or query.period is not None))
        )
        reranker = self._tools.reranker
        top = best(scores, allowed & related, max(count, _RERANKED) if reranker else count)
        hits = hit_rows.message_hits(
            self._connection, self._space, ranking.texts.numbers[top].tolist(), scores[top].tolist()
        )
        if reranker and hits:
            extra = reranker.scores(query.text, [f"{hit.sender}: {hit.text}" for hit in hits]).tolist()
            hits = [h.model_copy(update={"score": round(h.score + e / 3, 4)}) for h, e in zip(hits, extra, strict=True)]
        return sorted(hits, key=lambda hit: -hit.score)[:count]

    def _by_keywords(self, texts: Texts) -> tuple[Ranking, Numbers]:
        """With the numbers of the messages that have the speakers' names."""
        wanted, names = self._query.terms, terms(" ".join(word for person in self._speakers for word in person.words))
        postings = lookup.postings(self._connection, self._space, Corpus.MESSAGES, [*wanted, *names])
        naming = np.concatenate([np.empty(0, POSTING), *postings[len(wanted) :]])["n"]
        return Ranking(texts, postings[: len(wanted)], self._share), naming

    def _all(self, texts: Texts) -> _Candidates:
        (ranking, naming), allowed = self._by_keywords(texts), self._of_entity(texts)
        cosines = self._compare(ranking, Corpus.MESSAGES, ranking.own, allowed)
        return _Candidates(ranking, cosines, allowed, naming, self._item_similarities())

    def _shortlisted(self, texts: Texts, count: int) -> _Candidates:
        """Those that a rough score, their vectors or their items make likely. Their neighbours count for them."""
        allowed = self._of_entity(texts)
        with ThreadPoolExecutor(2) as aside:  # the time goes to numpy and Postgres, which let other threads run
            by_keywords = aside.submit(self._by_keywords, texts)
            comparison = self._comparison(Corpus.MESSAGES)  # it embeds the query
            nearest = aside.submit(comparison.add_nearest, texts, allowed) if comparison else None
            items = aside.submit(self._rank_facts_and_items)
            try:
                ranking, naming = by_keywords.result()
                chosen = [roughly_best(ranking, self._query, self._speaker_hashes, naming, allowed, count)]
                if comparison and nearest:
                    chosen += comparison.add_likely(texts, chosen[0]), nearest.result()
            finally:
                for task in (nearest, items):  # its error fails the others' queries too, and is the cause
                    if task and (error := task.exception()) and not isinstance(error, InFailedSqlTransaction):
                        raise error
        at, kept = np.concatenate([*chosen, texts.positions(list(items.result()))]), np.zeros(len(texts), bool)
        kept.put(at[:, None] + np.arange(-REACH, REACH + 1), True, mode="clip")
        ranking = ranking.narrowed(kept)
        cosines = comparison.apply_to(ranking) if comparison else np.full(len(ranking.texts), -1, np.float32)
        allowed = ranking.texts.numbered(texts.numbers[at[allowed[at]]])
        return _Candidates(ranking, cosines, allowed, naming, items.result())

    def _rank_facts_and_items(self) -> dict[int, float]:
        self._ranked(Corpus.FACTS)
        return self._item_similarities()

    def _item_similarities(self) -> dict[int, float]:
        """Of the items that are most like the query, by the numbers of the messages that they were read from."""
        if not (self._embedder and (found := self._ranked(Corpus.ITEMS))):
            return {}
        ranking, _ = found
        weight = min(1, len(ranking.texts) / _TELLING_ITEMS)  # among few, standing out says little
        top = best(ranking.similarity, ranking.similarity > 0, _TELLING_ITEMS)
        query = """SELECT m.n, max(s.similarity) FROM unnest(%s::int[], %s::float8[]) AS s (n, similarity),
                LATERAL (SELECT * FROM documents WHERE space = %s AND corpus = 'items' AND n = s.n OFFSET 0) i,
                LATERAL (SELECT * FROM placements WHERE space = i.space AND target_id = i.key AND live OFFSET 0) p,
                LATERAL (SELECT * FROM claims WHERE space = p.space AND claim_id = p.claim_id OFFSET 0) c,
                LATERAL (SELECT n FROM documents WHERE space = c.space AND corpus = 'messages' AND key = c.source
                         OFFSET 0) m GROUP BY m.n"""
        asked = ranking.texts.numbers[top].tolist(), (weight * ranking.similarity[top]).tolist(), self._space
        return dict[int, float](self._connection.execute(query, asked).fetchall())

    def _visible(self, texts: Texts) -> Texts:
        if self._memory is None:
            return texts
        visibility = self._memory.visibility
        kept = texts.having("chat", [short_hash(chat) for chat in visibility.shared])
        if visibility.unshared:
            query = f"""SELECT n FROM {REPLIES} r, LATERAL (SELECT n FROM documents WHERE space = %(space)s
                        AND corpus = '{Corpus.MESSAGES}' AND key = r.source OFFSET 0) d"""
            kept |= texts.numbered([n for (n,) in self._connection.execute(query, self._parameters)])
        return texts if kept.all() else texts.only(kept)

    def _in_time_and_chat(self, texts: Texts) -> Texts:
        """What is left out here is no neighbour either, so nothing said later sways an as-of search."""
        filters, within = self._filters, []
        if filters.chats is not None:
            within.append(texts.having("chat", [short_hash(chat) for chat in filters.chats]))
        if filters.since:
            within.append(~self._sent_before(texts, "since", filters.since))
        if filters.before:
            within.append(self._sent_before(texts, "before", filters.before))
        if filters.metadata:
            in_sight = f"AND {self._memory.visibility.message}" if self._memory else ""
            tagged = f"SELECT source FROM messages m WHERE space = %(space)s AND metadata @> %(metadata)s {in_sight}"
            within.append(texts.numbered(self._numbers(Corpus.MESSAGES, tagged)))
        if filters.as_of:
            edited = "SELECT source FROM messages WHERE space = %(space)s AND edited_at > %(as_of)s"
            within.append(~texts.numbered(self._numbers(Corpus.MESSAGES, edited)))
        return texts.only(np.all(within, axis=0)) if within else texts

    def _sent_before(self, texts: Texts, parameter: str, at: datetime) -> Mask:
        before: Mask = texts["time"] < microseconds(at)
        if is_date(at):
            on_another_day = f"""SELECT source FROM messages WHERE space = %(space)s AND utc_offset <> 0
                AND sent_at BETWEEN %({parameter})s - interval '1 day' AND %({parameter})s + interval '1 day'
                AND cleared IS DISTINCT FROM 'expired'
                AND (sent_at < %({parameter})s) <> (sent_at + utc_offset * interval '1s' < %({parameter})s)"""
            before ^= texts.numbered(self._numbers(Corpus.MESSAGES, on_another_day))
        return before

    def _numbers(self, corpus: Corpus, keys: str) -> list[int]:
        query = f"SELECT n FROM documents WHERE space = %(space)s AND corpus = '{corpus}' AND key IN ({keys})"
        return [n for (n,) in self._connection.execute(query, self._parameters)]

    def _said_within(self, corpus: Corpus) -> list[int]:
        """The numbers of the facts or the items with evidence within the filters. One pass finds both."""
        if self._within is None:
            query = f"""SELECT corpus, array_agg(n) FROM ({fact_hits.SAID_WITHIN}) said, LATERAL (
                            SELECT corpus, n FROM documents WHERE space = %(space)s AND key = said.target_id OFFSET 0) d
                        GROUP BY corpus"""
            self._within = dict(self._connection.execute(query, self._parameters, binary=True).fetchall())
        return self._within.get(corpus, [])

    def _of_entity(self, texts: Texts) -> Mask:
        """What it sent, and what was quoted for facts and relations about it."""
        if self._filters.identities is None:
            return np.ones(len(texts), bool)
        about = """SELECT c.source FROM mentions m JOIN placements p USING (space, claim_id)
                   JOIN claims c USING (space, claim_id)
                   WHERE space = %(space)s AND m.entity_id = ANY (%(identities)s) AND p.live"""
        allowed = texts.having("owner", [short_hash(member) for member in self._filters.identities])
        return allowed | texts.numbered(self._numbers(Corpus.MESSAGES, about))

    def _comparison(self, corpus: Corpus) -> Comparison | None:
        if not self._embedder:
            return None
        partition = IndexPartition(self._space, corpus, self._embedder.name)
        filtered = self._memory is not None or self._filters != Filters()
        return Comparison(self._connection, partition, self._vector, self._tools.cache.quantized, filtered)

    def _compare(self, ranking: Ranking, corpus: Corpus, prior: Scores, allowed: Mask) -> Scores:
        if comparison := self._comparison(corpus):
            return comparison.compare(ranking, prior, allowed)
        return np.full(len(ranking.texts), -1, np.float32)

    def facts(self, count: int, messages: Sequence[MessageHit]) -> list[FactHit]:
        """By their own words, by whom they are about, and by the messages that they were read from."""
        scores = self._scores(Corpus.FACTS, 2 * count + 10, messages[:3])
        if self._memory:
            signals = visible_facts.QuerySignals(
                self._about.terms, {root for person in self.named for root in person.roots}, messages[:3]
            )
            hits = visible_facts.described(self._memory, scores, self._filters, signals)
        else:
            hits = fact_hits.described(self._connection, self._space, scores, self._filters) if scores else []
        return hit_rows.with_metadata(
            self._connection, self._space, fact_hits.in_order(hits, self._about.terms)[:count]
        )

    def items(self, count: int, messages: Sequence[MessageHit]) -> list[ItemHit]:
        """As facts are found."""
        if not (scores := self._scores(Corpus.ITEMS, 2 * count + 10, messages[:3])):
            return []
        query = f"""SELECT d.key, n, text FROM documents d, LATERAL (SELECT text FROM item_states WHERE space = d.space
                        AND item_id = d.key AND valid_until IS NULL AND NOT retracted OFFSET 0) i
                    WHERE space = %s AND corpus = '{Corpus.ITEMS}' AND n = ANY (%s)"""
        indexed = {
            key: (scores[n], text) for key, n, text in self._connection.execute(query, (self._space, list(scores)))
        }
        as_of = self._filters.as_of
        if not (self._memory or as_of):  # then each is shown as it is indexed, and none need be spare
            indexed = dict(sorted(indexed.items(), key=lambda pair: (-pair[1][0], pair[0]))[:count])
        reader = VisibleItems(self._memory, as_of) if self._memory else ItemReader(self._connection, self._space, as_of)
        hits = [
            ItemHit(**vars(item), score=round(indexed[item.item_id][0], 4))
            for item in reader.latest(ItemFilter(item_ids=list(indexed)), len(scores))
            # The index has its latest wording, which may be a hidden or a later one.
            if item.text == indexed[item.item_id][1] or not set(terms(item.text)).isdisjoint(self._about.terms)
        ]
        hits.sort(key=lambda hit: (-hit.score, hit.item_id))
        return hit_rows.with_metadata(self._connection, self._space, hits[:count])

    @cached_property
    def _about(self) -> Query:
        """For facts and items, where no name is a keyword."""
        return read_query(self._text, [word for person in self.named for word in person.words])

    def _scores(self, corpus: Corpus, count: int, messages: Sequence[MessageHit]) -> dict[int, float]:
        """Of the best facts or items, by their numbers in the index."""
        if not (found := self._ranked(corpus)):
            return {}
        ranking, cosines = found
        quoted = ranking.texts.numbered(fact_hits.read_from(self._connection, self._space, corpus, messages))
        prior = fact_hits.OWNER * self._of_the_named(ranking) + fact_hits.EVIDENCE * quoted
        scores = (ranking.match() + prior).astype(np.float32)
        top = best(scores, (ranking.own > 0) | (prior > 0) | (cosines > self._similar_enough), count)
        return dict(zip(ranking.texts.numbers[top].tolist(), scores[top].tolist(), strict=True))

    def _of_the_named(self, ranking: Ranking) -> Mask:
        return ranking.owned_by([short_hash(root) for one in self.named for root in one.roots])

    def _ranked(self, corpus: Corpus) -> tuple[Ranking, Scores] | None:
        """The facts or the items within the filters, with their cosines."""
        if corpus not in self._rankings:
            self._rankings[corpus] = self._rank(corpus)
        return self._rankings[corpus]

    def _rank(self, corpus: Corpus) -> tuple[Ranking, Scores] | None:
        texts = self._tools.cache.texts(self._connection, self._space, corpus)
        filters = self._filters
        if self._memory and len(texts):
            texts = visible_facts.visible_texts(self._memory, corpus, texts)
        if filters.identities is not None:
            texts = texts.only(texts.having("owner", [short_hash(member) for member in filters.identities]))
        if filters.limits_messages:
            texts = texts.only(texts.numbered(self._said_within(corpus)))
        if not len(texts):
            return None
        postings = lookup.postings(self._connection, self._space, corpus, self._about.terms)
        ranking = Ranking(texts, postings, self._share)
        prior = (ranking.match() + fact_hits.OWNER * self._of_the_named(ranking)).astype(np.float32)
        return ranking, self._compare(ranking, corpus, prior, np.ones(len(texts), bool))
