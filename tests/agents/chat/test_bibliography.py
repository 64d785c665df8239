"""Merging bibliographies."""

import pytest

from retold.agents.chat.bibliography import merged


@pytest.mark.parametrize(
    ("one", "other", "works"),
    [
        ({"doi": "10.1/A"}, {"DOI": "https://doi.org/10.1/a"}, 1),
        ({"pmid": 7, "title": "Naps"}, {"pmid": "7", "title": "Naps: a trial"}, 1),
        ({"title": "On naps.", "year": 2020}, {"title": "on  Naps", "doi": "10.1/a"}, 1),
        ("Smith 2020", "Smith 2020", 1),
        ({"note": "x"}, {"note": "x"}, 1),
        ({"note": "x"}, {"note": "y"}, 2),
        ({"title": "Editorial", "doi": "10.1/a"}, {"title": "Editorial", "doi": "10.1/b"}, 2),
        ({"title": "Annual report", "year": 2020}, {"title": "Annual report", "year": 2021}, 2),
        ({"id": 1, "title": "Naps"}, {"id": 1, "title": "Coffee"}, 2),
    ],
)
def test_a_work_is_listed_once(one, other, works):
    assert len(merged([one, other])) == works


def test_a_later_copy_fills_in_what_the_first_lacks():
    copies = [{"doi": "10.1/a", "title": "Naps", "year": None}, {"doi": "10.1/a", "title": "NAPS", "year": 2020}]

    assert merged(copies) == [{"doi": "10.1/a", "title": "Naps", "year": 2020}]
