"""What a model's tokens cost."""

import pytest

from retold.agents.models.prices import ASSUMED, Price, Prices


def test_a_known_model_has_its_list_price():
    assert Prices().of("claude-haiku-4-5") == Price(input=1, output=5, cache_read=0.1, cache_write=1.25)


@pytest.mark.parametrize("model", ["llama3.1:8b", "claude-unheard-of", "text-embedding-3-small", ""])
def test_a_model_that_is_unknown_or_has_free_tokens_gets_the_assumed_price(model):
    assert Prices().of(model) is ASSUMED


@pytest.mark.parametrize("text", ["0,0", "claude-haiku-4-5=0,0; 7,7"])
def test_the_operators_price_wins(text):
    assert Prices.parse(text).of("claude-haiku-4-5") == Price(0, 0, 0, 0)
