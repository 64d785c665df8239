"""What many share is no sign of a duplicate, in whatever batches they arrive."""

import pytest

from benchmarks.rig import talk
from retold.agents.fusion import keys
from retold.projections.db.database import scalar
from retold.projections.facts.fusion_state import StoredState, positions
from retold.schemas import ids
from tests.events import fact, post


def visit(n, name="Website Visitor"):
    return post(1, {"id": f"guest:{n}", "name": name}, "hi", chat=f"chat {n}")


def has(n, predicate, value, name="Website Visitor"):
    return fact(f"{n} {predicate}", name, predicate, value, entity={"id": f"guest:{n}", "name": name})


def asked(retold):
    return len(retold.json("review", "--kind", "duplicate"))


def test_reviews_close_when_a_fourth_has_the_name(retold):
    counts = []
    for batch in ([0], [1], [2], [3], range(4, 70), [70]):
        retold.ingest(*map(visit, batch))
        counts.append(asked(retold))
    assert counts == [0, 1, 3, 0, 0, 0]
    assert retold.json("verify")["ok"]


@pytest.mark.parametrize("emails_first", [True, False])
def test_a_shared_email_is_a_sign_also_under_a_common_name(retold, emails_first):
    emails, crowd = [has(n, "email", "ida@example.com") for n in (0, 1)], [visit(n) for n in range(6)]
    for batch in (emails, crowd) if emails_first else (crowd, emails):
        retold.ingest(*batch)
    assert asked(retold) == 1


def test_a_birthday_under_a_common_name_is_no_sign(retold):
    retold.ingest(*(has(n, "birthday", f"--03-1{n // 2}", "Alex") for n in range(8)))
    assert asked(retold) == 0


def test_an_offices_phone_is_no_sign_and_hides_no_other(retold):
    phones = (has(n, "phone", "+12025550143", talk.name(n)) for n in range(6))
    retold.ingest(*phones, *(has(n, "email", "ida@example.com", talk.name(n)) for n in (0, 1)))
    assert asked(retold) == 1


@pytest.mark.long
def test_a_common_name_is_found_in_a_chat_without_reading_all_who_have_it(retold):
    retold.ingest(*(visit(n, "Alex") for n in range(500)))
    read = "SELECT pg_stat_get_xact_tuples_returned('entity_keys_pkey'::regclass)"
    with retold.system.database.transaction() as connection:
        state = StoredState(connection, positions(connection, ["default"])["default"])
        for n in range(0, 500, 50):
            before = scalar(connection, read)
            found = state.by_keys([keys.exact_key("Alex", "person")], [keys.scope(keys.PRESENT, f"chat {n}")])
            assert found == [ids.entity_id("default", f"guest:{n}")]
            assert 0 < scalar(connection, read) - before < 100
