"""A timeline of many values is computed a value at a time, to the same result."""

import random

import pytest

from retold.agents.fusion.state import StoredClaim
from retold.projections.db.lookups import Lookups
from tests.events import fact, withdraw


@pytest.fixture
def claims_read(monkeypatch):
    counts, read = [], Lookups.get

    def counting(*arguments):
        found = read(*arguments)
        counts.append(sum(isinstance(row, StoredClaim) for row in found))
        return found

    monkeypatch.setattr(Lookups, "get", counting)
    return counts


def test_a_new_claim_reads_only_the_claims_of_its_own_value(retold, claims_read):
    retold.ingest(*(fact(n, "Ann Lee", "likes", f"tea {n}", "2020-01-01") for n in range(50)))
    claims_read.clear()

    retold.ingest(
        fact(50, "Ann Lee", "likes", "TEA 7", "2021-01-01"), fact(51, "Ann Lee", "likes", "jam", "2021-01-01")
    )

    assert sum(claims_read) == 1
    assert retold.values("SELECT value, evidence_count FROM current_facts WHERE evidence_count > 1") == [("tea 7", 2)]
    assert len(retold.facts()) == 51


def test_claims_that_come_in_rounds_give_the_facts_of_one_batch(retold):
    chance, rounds = random.Random(0), [[] for _ in range(5)]
    for case in range(12):
        events = []
        for n in range(12):
            period = chance.choice([{}] * 20 + [{"valid_from": "2019"}, {"valid_until": "2020-06"}] * (case % 3))
            who, value = chance.choice(["Ann Lee", "Ann Roy"]), chance.choice(["tea", "Tea", "green tea", "jam"])
            events.append(fact(n, who, "likes", value, f"{chance.randint(2018, 2022)}-01-01", **period))
            events += [withdraw(n)] * (chance.random() < 0.1)
        rounds[-1] += [event | {"space": f"{case} at once"} for event in events]
        for event in events:
            chance.choice(rounds).append(event | {"space": f"{case} in rounds"})
    for events in rounds:
        retold.ingest(*events)

    for view in ("facts", "evidence"):
        rows = retold.knowledge()[view]
        at_once, in_rounds = ({(r[0][:2], *r[1:]) for r in rows if way in r[0]} for way in ("at once", "in rounds"))
        assert at_once == in_rounds != set()


def test_a_value_of_a_merged_identity_is_confirmed_and_not_made_twice(retold):
    retold.ingest(fact(1, "Ann Lee", "likes", "tea", "2020-01-01"), fact(2, "Zoe Roy", "likes", "jam", "2020-01-01"))
    retold.json("merge", "Zoe Roy", "Ann Lee")

    retold.ingest(fact(3, "Ann Lee", "likes", "jam", "2021-01-01"), fact(4, "Zoe Roy", "likes", "tea", "2021-01-01"))

    assert retold.values("SELECT value, evidence_count FROM current_facts") == [("jam", 2), ("tea", 2)]
