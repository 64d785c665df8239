"""Where a text holds an erased person's phone or handle."""

import pytest

from retold.agents.erasure.names import Meaning, Setting, Target


def found(text, **known):
    known = {name: frozenset([value]) for name, value in known.items()}
    target = Target("e1", "Greta Holm", frozenset(["e1"]), frozenset(["Greta Holm"]), **known)
    return [(text[start:end], meaning) for start, end, meaning in target.hits(text, Setting())]


@pytest.mark.parametrize(
    ("phone", "written"),
    [
        ("+4531223344", "31223344"),
        ("+4531223344", "31 22 33 44"),
        ("+4531223344", "0045 3122 3344"),
        ("+37120123456", "20-123-456"),
        ("+3545551234", "555 1234"),
        ("+3221234567", "02 123 45 67"),
        ("+79161234567", "8 (916) 123-45-67"),
        ("+14155550101", "+1 415 555 0101"),
        ("20123456", "20 12 34 56"),
    ],
)
def test_a_phone_is_found_with_or_without_its_country_code(phone, written):
    assert found(f"Call {written} today", contacts=phone) == [(written, Meaning.SURE)]


@pytest.mark.parametrize("written", ["+47 31 22 33 44", "9931223344", "312233445"])
def test_another_countrys_number_and_a_longer_one_are_not_hers(written):
    assert found(f"Call {written} today", contacts="+4531223344") == []


@pytest.mark.parametrize(("handle", "meaning"), [("gretah", Meaning.SURE), ("runner", Meaning.DOUBTFUL)])
def test_a_handle_without_its_at_sign_is_hers_unless_it_may_be_a_word(handle, meaning):
    assert found(f"Ask {handle} about it", handles=handle) == [(handle, meaning)]
