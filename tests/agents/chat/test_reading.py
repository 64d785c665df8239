"""Reading a result a part at a time."""

import pytest

from retold.agents.chat.reading import Read, Readable
from retold.agents.goal_loop.step_argument import split_step, with_step
from retold.agents.models.interface import Tool
from retold.schemas.errors import InvalidInput

TEXT = Readable("r1", "A text", "0123456789 Needle end")


@pytest.mark.parametrize(
    ("asked", "page"),
    [
        ({}, "(r1, characters 0 to 8 of 21: go on at offset 8)\n01234567"),
        ({"offset": -3}, "(r1, characters 18 to 21 of 21: its end)\nend"),
        ({"find": "needle"}, "(r1, characters 9 to 17 of 21: go on at offset 17)\n9 Needle"),
        ({"find": "0.2"}, '"0.2" is not in r1 from offset 0 on.'),
    ],
)
def test_a_page_says_where_it_lies(asked, page):
    assert Read.of({"id": "r1"} | asked).page_of(TEXT, 8) == page


@pytest.mark.parametrize(
    ("asked", "readable", "cause"),
    [
        ({"offset": 21}, TEXT, "only 21"),
        ({"offset": "x"}, TEXT, "whole number"),
        ({}, Readable("a", "", "aGk=", True), "not text"),
    ],
)
def test_what_cannot_be_read_is_explained(asked, readable, cause):
    with pytest.raises(InvalidInput, match=cause):
        Read.of({"id": "r1"} | asked).page_of(readable, 8)


def test_a_tools_own_argument_is_not_taken_for_the_step():
    tool = Tool("t", "", {"type": "object", "properties": {"plan_step": {}}})

    assert list(with_step(tool).schema["properties"]) == ["_plan_step", "plan_step"]
    assert split_step({"_plan_step": 2, "plan_step": "own"}, tool) == ("2", {"plan_step": "own"})


def test_a_page_in_another_script_is_shorter_and_goes_on_where_it_ends():
    assert Read(id="r1").page_of(Readable("r1", "", "абвгдежзик"), 8).endswith("go on at offset 5)\nабвгд")
