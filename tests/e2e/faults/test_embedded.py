"""Two imports at once on the embedded log, and kill -9 of one."""

import json

import pytest
from psycopg.conninfo import make_conninfo

from tests.e2e.faults import traps
from tests.events import fact, post

CITIES = ("Berlin", "Paris", "Madrid", "Lisbon")
EVENTS = [
    *(post(n, f"Ann Lee {n % 5}", f"I live in {CITIES[n % 4]}", chat=f"chat-{n % 5}") for n in range(1, 61)),
    *(fact(n, f"Customer {n % 7}", "likes", f"topic {n}") for n in range(40)),
]


@pytest.fixture
def expected(new_product):
    alone = new_product()
    alone.ingest(*EVENTS)
    assert len(alone.facts()) > 40
    return alone.knowledge()


def start_import(retold, name, events):
    url = make_conninfo(retold.environment["RETOLD_DATABASE_URL"], application_name=name)
    return retold.spawn("ingest", retold.write(events), "--json", RETOLD_DATABASE_URL=url)


def summary(process):
    assert process.wait(180) == 0, process.log.read_text()
    return json.loads(process.log.read_text().splitlines()[-1])


@pytest.mark.long
def test_two_imports_at_once_accept_each_event_once(retold, expected):
    done = [summary(listed_name) for listed_name in [start_import(retold, name, EVENTS) for name in ("one", "two")]]
    assert sum(result["accepted"] for result in done) == sum(result["duplicates"] for result in done) == len(EVENTS)
    assert retold.knowledge() == expected
    assert retold.run("verify").code == 0


@pytest.mark.parametrize("site", ["extraction", "fusion"])
@pytest.mark.long_after(1)
def test_an_import_finishes_the_work_of_one_that_was_killed(retold, expected, site):
    retold.json("status")
    url, imports = retold.environment["RETOLD_DATABASE_URL"], {}
    traps.install(url)

    def start_both():
        imports.update({name: start_import(retold, name, EVENTS) for name in ("one", "two")})

    with traps.at_write(url, site, start_both) as name:
        killed = imports.pop(name)
        killed.kill()
        killed.wait()
    summary(*imports.values())
    assert retold.knowledge() == expected
    assert retold.run("verify").code == 0
