"""A name that many share is no sign of a duplicate, and costs no more than any other."""

import cProfile
import pstats
from itertools import permutations

import pytest

from benchmarks.rig import talk
from retold.schemas.claims import Mention
from tests.agents.fusion.given import ANN, Fused, has, named, relative, says, sender, stated


def arrives(n, name, **more):
    return says(sender(name, f"id:{n}", **more), n, chat=f"chat {n}")


def duplicates(*payloads):
    return Fused(*payloads).reviews.count("duplicate")


def surname(n):
    return talk.name(n).split()[1]


SHARING = {
    "a first name": lambda n: arrives(n, "Alex"),
    "a full name": lambda n: arrives(n, "Website Visitor"),
    "a handle": lambda n: arrives(n, talk.name(n), handle="guest"),
    "a stated name": lambda n: stated(n, has(sender("Ida Marsh", f"id:{n}"), "city", "Oslo")),
    "a firm's name": lambda n: stated(n, has(Mention(id=f"id:{n}", name="Acme", kind="organization"), "city", "Oslo")),
}


@pytest.mark.parametrize("shared", SHARING)
def test_three_who_share_it_are_asked_about_and_four_are_not(shared):
    assert [duplicates(*map(SHARING[shared], range(count))) for count in (2, 3, 4, 60)] == [1, 3, 0, 0]


def test_spellings_of_one_name_count_together_in_any_order():
    arrivals = [arrives(n, name) for n, name in enumerate(["Bob Hale", "Robert Hale", "HALE Robert", "Rob Hale"])]
    assert {duplicates(*order) for order in permutations(arrivals)} == {0}


def test_a_rare_name_beside_a_common_one_is_still_a_sign_in_any_order():
    visitors = [arrives(n, "Website Visitor") for n in range(4)]
    renamed = [arrives(n, "Ida Marsh") for n in range(2)]
    assert [duplicates(*visitors, *renamed), duplicates(*renamed, *visitors)] == [1, 1]


def test_a_pending_name_is_asked_about_only_where_it_was_said():
    sister = says(ANN, 0, has(relative(ANN, "sister", "Ida"), "city", "Oslo"), chat="chat 1")
    assert duplicates(sister, *(arrives(n, "Ida") for n in range(2, 9))) == 0
    assert duplicates(sister, arrives(1, "Ida Marsh"), *(arrives(n, "Ida Marsh") for n in range(2, 9))) == 1


def test_in_a_crowd_a_first_name_is_unclear_and_a_full_name_is_found():
    crowd = [says(sender(f"Alex {surname(n)}"), n) for n in range(200)]
    said = [has(named("Alex"), "city", "Riga"), *(has(named(f"Alex {surname(n)}"), "city", "Oslo") for n in range(9))]
    fused = Fused(*crowd, says(ANN, 300, *said))
    assert fused.current == sorted((f"Alex {surname(n)}", "Oslo") for n in range(9))
    assert fused.reviews == ["unclear_subject"]


def test_a_shared_handle_finds_its_owner_in_the_chat():
    guests = [SHARING["a handle"](n) for n in range(200)]
    said = [says(ANN, 300 + n, has(Mention(handle="guest"), "city", "Oslo"), chat=f"chat {n}") for n in range(9)]
    assert Fused(*guests, *said).current == sorted((talk.name(n), "Oslo") for n in range(9))


GROWING = SHARING | {
    "a first name, with surnames": lambda n: arrives(n, f"Alex {surname(n)}"),
    "a first name that is said": lambda n: says(sender(f"Alex {surname(n)}"), n, has(named("Alex"), "city", "Oslo")),
    "an employer": lambda n: stated(n, has(sender(talk.name(n)), "company", "Norvik")),
}


@pytest.mark.parametrize("shared", GROWING)
def test_the_work_for_each_does_not_grow_with_how_many_share_it(shared):
    def calls_each(count):
        payloads, profile = [GROWING[shared](n) for n in range(count)], cProfile.Profile()
        Fused(*payloads)  # so that the names are parsed and cached
        profile.runcall(Fused, *payloads)
        return pstats.Stats(profile).total_calls / count

    assert calls_each(400) < 1.4 * calls_each(100)
