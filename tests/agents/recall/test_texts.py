"""Texts that follow changes, and the choice of the best among many."""

import numpy as np

from retold.agents.recall.metadata import METADATA, POSTING
from retold.agents.recall.ranking import Ranking, best
from retold.agents.recall.texts import Texts


def made_up(count):
    chance, entries = np.random.default_rng(1), np.zeros(count, METADATA)
    entries["n"], entries["text"] = range(count), range(1, count + 1)
    for field, below in (("chat", 3), ("seq", 4), ("owner", 50), ("length", 40)):
        entries[field] = chance.integers(0, below, count)
    entries["time"] = chance.integers(0, 20, count) * 500_000
    return entries


def whole(entries):
    return Texts.none().replacing(entries["n"], entries, by_chat=True)


def test_texts_that_followed_changes_are_in_the_order_of_a_new_sort_and_earlier_ones_stay_as_they_were():
    chance, entries, present = np.random.default_rng(2), made_up(200), np.zeros(200, bool)
    versions = [(Texts.none(), [])]
    for step in range(60):
        block = np.arange(10) + chance.integers(0, 3 * step + 1)
        present[block] = chance.random(10) < 0.7
        texts = versions[-1][0].replacing(block, entries[block[present[block]]], by_chat=True)
        ordered = sorted(entries[present], key=lambda one: (one["chat"], one["time"] // 10**6, one["seq"], one["n"]))
        versions.append((texts, [one["text"] for one in ordered]))
    assert all(texts["text"].tolist() == expected for texts, expected in versions)


def test_a_number_that_comes_back_with_other_metadata_is_noticed():
    entries = made_up(20)
    texts = whole(entries[:10])
    assert not texts.contradict(entries)
    entries["chat"][3] += 1
    assert texts.contradict(entries)


def test_many_hashes_select_only_their_own_texts_though_others_end_alike():
    entries = made_up(200)
    entries["owner"][::2] += 1 << 16
    texts, wanted = whole(entries), list(range(20))
    assert texts.having("owner", wanted).tolist() == np.isin(texts["owner"], wanted).tolist()


def test_within_a_session_the_rough_score_is_close_and_a_narrowed_ranking_keeps_its_scores():
    chance, entries = np.random.default_rng(3), made_up(300)
    entries["chat"] = 0
    postings = [np.array([(n, 1) for n in chance.choice(300, size, replace=False)], POSTING) for size in (9, 80)]
    ranking = Ranking(whole(entries), postings, 0.5)
    narrow = ranking.narrowed(np.arange(300) // 100 == 1)
    assert narrow.by_keywords[2:-2].tolist() == ranking.by_keywords[102:198].tolist()
    rough, unit = ranking.roughly_by_keywords()
    assert np.allclose(rough * unit, ranking.by_keywords, atol=0.15)


def test_the_best_of_many_are_those_of_a_whole_sort():
    chance = np.random.default_rng(4)
    scores, among = chance.integers(0, 500, 5000).astype(np.float32), chance.random(5000) < 0.5
    assert best(scores, among, 20).tolist() == sorted(np.flatnonzero(among), key=lambda at: (-scores[at], -at))[:20]
