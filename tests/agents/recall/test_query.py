"""How a question is read for recall."""

import numpy as np
import pytest

from retold.agents.recall.metadata import METADATA, POSTING
from retold.agents.recall.query import Period, read_query
from retold.agents.recall.ranking import K1, B, Ranking
from retold.agents.recall.terms import terms
from retold.agents.recall.texts import Texts


@pytest.mark.parametrize(
    ("one", "other"),
    [("The paintings", "painted"), ("bought", "buying"), ("собаками", "Собака"), ("ёлки", "елка"), ("Café", "cafe")],
)
def test_forms_of_a_word_share_a_term(one, other):
    assert terms(one) == terms(other) != []


def test_a_script_without_spaces_is_cut_into_pairs():
    assert set(terms("東京")) <= set(terms("私は東京に住んでいます"))
    assert "京都" not in terms("私は東京に住んでいます")


@pytest.mark.parametrize(
    ("text", "period"),
    [
        ("what happened on 7 July, 2023", Period(2023, 7, 7)),
        ("plans for March 3rd", Period(None, 3, 3)),
        ("что было в мае 2022", Period(2022, 5)),
        ("the talk of 2024-02", Period(2024, 2)),
        ("on 10.01.2024", Period(2024, 1, 10)),
        ("trips in 2019", Period(2019)),
        ("what may she like", None),
        ("does June swim", None),
    ],
)
def test_a_date_in_a_query_is_found(text, period):
    assert read_query(text).period == period


def test_a_speakers_name_is_no_keyword_unless_it_is_all_there_is():
    assert read_query("Where is Ann's cat?", ["Ann"]).terms == ("cat",)
    assert read_query("Ann", ["Ann"]).terms == ("ann",)


def test_keywords_are_scored_by_bm25():
    metadata = np.array([(n, n, n, 0, 0, n, length, 0) for n, length in enumerate([2, 10, 6])], METADATA)
    texts = Texts.none().replacing(metadata["n"], metadata, by_chat=True)
    own = Ranking(texts, [np.array([(0, 1), (1, 3)], POSTING)], 1).own
    idf = np.log(1 + (3 - 2 + 0.5) / (2 + 0.5))
    expected = [idf * count * (K1 + 1) / (count + K1 * (1 - B + B * length / 6)) for count, length in ((1, 2), (3, 10))]
    assert own.tolist() == pytest.approx([*expected, 0])
