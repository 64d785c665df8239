"""Keys of organisations and other non-persons."""

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from retold.agents.names import thing_key

THINGS = [
    ("Norvik", "NORVIK, Inc.", "Norvik Co., Ltd", "Norvik GmbH", "Norvik S.A.", "ООО «Норвик»"),
    ("Сбер", "Sber", 'ПАО "Сбер"'),
    ("Яндекс", "Yandex"),
    ("Касперский", "Kaspersky"),
    ("Лукойл", "Lukoil"),
    ("Альфа-Банк", "Alfa Bank", "AlfaBank"),
    ("McDonald's", "McDonald’s", "mcdonalds"),
    *[(name,) for name in ("Norvik Labs", "C", "C++", "C#", "Ward 14", "Ward 15", "Web 1.5", "Web 15")],
    *[(name,) for name in ("Lyft", "Lift", "Inc", "Ltd", "Co-op", "Op", "Apollo II", "Apollo III")],
    *[(name,) for name in ("🌸", "🌹", "腾讯", "华为", "أرامكو", "tg:501", "tg:-501", "?!", "ь")],
]


@pytest.mark.parametrize("spellings", [spellings for spellings in THINGS if len(spellings) > 1])
def test_spellings_of_one_thing_share_a_key(spellings):
    assert len(set(map(thing_key, spellings))) == 1


def test_different_things_have_different_keys():
    assert len({thing_key(spellings[0]) for spellings in THINGS}) == len(THINGS)


@seed(1)
@settings(deadline=None, database=None, max_examples=300)
@given(st.text(min_size=1))
def test_a_key_is_never_empty(name):
    assert thing_key(name)
