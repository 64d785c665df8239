"""Every new event fits a stock broker, and the larger ones of 0.1.0 still work on one."""

import json
import random
from base64 import b64encode
from unittest import mock

import pytest

from retold.agents.fusion import sizes
from retold.schemas.events.calls import ToolCalled
from retold.schemas.events.envelope import MAX_STORED_BYTES, Draft
from retold.schemas.topics import PERMANENT
from tests.events import START, fact, post, relation, withdraw
from tests.streams.admin.traces import verified
from tests.streams.earlier import log_unchecked, unlimited
from tests.streams.log.clients import raw_records
from tests.streams.runtime import workers


def noise(size, seed=0):
    return b64encode(random.Random(seed).randbytes(size * 3 // 4)).decode()


def friends(number, size=450_000):
    return relation(number, "friendship", ("Ann", "friend"), ("Bob", "friend"), metadata={f"k{number}": noise(size)})


def longest_event(product):
    product.json("export", "log.jsonl")
    return max(map(len, (product.folder / "log.jsonl").read_bytes().splitlines()))


@pytest.mark.long
def test_a_statement_that_overfills_a_relation_is_a_whole_dead_letter(on_either_log):
    retold = on_either_log
    retold.ingest(*map(friends, range(4)), fact(1, "Cy", "city", "Oslo", space="other"))
    assert retold.facts() == [("Cy", "city", "Oslo")]
    assert [list(metadata) for metadata in retold.values("SELECT metadata FROM entity_relations")] == [["k0"]]
    letters = retold.sql("TABLE dead_letters")
    assert len(letters) == 3 and all("would pass 800 KiB" in letter["reason"] for letter in letters)
    retold.ingest(withdraw(0))
    retold.json("dead-letters", "retry", letters[0]["dead_letter_id"])
    [metadata] = retold.values("SELECT metadata FROM entity_relations")
    assert list(metadata.values()) == [noise(450_000)]
    assert longest_event(retold) <= MAX_STORED_BYTES
    assert verified(retold)


def test_a_huge_line_is_cut_and_one_that_can_be_retried_stays_whole(on_either_log):
    retold = on_either_log
    quotes = fact(1, "Ann", "shoe_size", "41", metadata={"quotes": '"' * 255_000})
    huge = post(1, "Ann", noise(1_500_000))
    grows = json.dumps(post(2, "Ann", "@")).replace("@", "\x01" * 400_000)
    path = retold.write([quotes, huge, post(3, "Ann", "I live in Oslo")])
    path.write_text(path.read_text() + grows)
    done = retold.run("ingest", path, "--json")
    assert (done.json["accepted"], done.json["rejected"]) == (1, 3)
    assert "the log takes 990,000" in done.err
    whole, cut, _ = retold.sql("SELECT * FROM dead_letters ORDER BY location")
    assert json.loads(whole["payload"]) == quotes
    assert "only its first 600 KiB" in cut["reason"]
    (retold.folder / "shoes.toml").write_text('[predicates.shoe_size]\nrule = "one"')
    retold.json("ontology", "set", "shoes.toml")
    retold.json("dead-letters", "retry", whole["dead_letter_id"])
    assert retold.facts() == [("Ann", "city", "Oslo"), ("Ann", "shoe_size", "41")]
    assert longest_event(retold) <= MAX_STORED_BYTES


def test_many_large_rows_of_one_decision_take_several_events(retold):
    def member(n):
        return f"Member {n}", "member"

    crowd = [relation(n, "team", ("Lead", "lead"), *map(member, range(99))) for n in range(30)]
    with mock.patch.object(sizes, "_MAX_DECISION_BYTES", 50_000):
        retold.ingest(*crowd)
    assert longest_event(retold) < 51_000
    assert (len(retold.sql("TABLE relation_evidence")), retold.sql("TABLE dead_letters")) == (30, [])
    assert verified(retold)


def test_a_name_that_never_stops_changing_does_not_outgrow_its_event(retold):
    names = [{"id": "ann", "name": f"{n} {noise(990, n)}"} for n in range(1100)]
    retold.ingest(*(fact(n, "", "city", "Oslo") | {"entity": name} for n, name in enumerate(names)))
    assert (len(retold.facts()), retold.sql("TABLE dead_letters")) == (1, [])


def test_an_earlier_logs_large_relation_restores_onto_stock_topics_and_can_be_changed_and_erased(new_product):
    old, new = new_product(), new_product("kafka")
    with unlimited(), mock.patch.object(sizes, "MAX_ROW_BYTES", 2**40):
        old.ingest(*map(friends, range(6)), fact("c", "Cy", "city", "Oslo"))
    assert longest_event(old) > 2 * MAX_STORED_BYTES
    new.json("restore", old.folder / "log.jsonl")
    assert new.values("SELECT md5(metadata::text) FROM entity_relations") == old.values(
        "SELECT md5(metadata::text) FROM entity_relations"
    )
    new.ingest(withdraw(0))
    assert [list(metadata) for metadata in new.values("SELECT metadata FROM entity_relations")] == [["k5"]]
    new.json("erase", "--entity", "Ann", "--yes")
    assert (new.sql("TABLE entity_relations"), new.facts()) == ([], [("Cy", "city", "Oslo")])
    assert verified(new)
    compacted = {(topic, key): value for topic in PERMANENT for key, value in raw_records(new, topic)}
    assert max(map(len, compacted.values())) < 10_000


def test_an_export_with_an_event_of_over_32_mib_restores(retold, new_product):
    large = ToolCalled(session="s", call_id="1", tool="t", arguments="x" * 34_000_000, at=START)
    log_unchecked(retold, Draft("default", "large", large))
    retold.json("export", "log.jsonl")
    (copy := new_product()).json("restore", retold.folder / "log.jsonl")
    assert copy.values("SELECT length(arguments #>> '{}') FROM tool_calls") == [34_000_000]


def test_an_outbox_that_a_large_event_has_blocked_drains_through_a_worker(new_product):
    retold, arguments = new_product("kafka"), noise(2_500_000)
    large = ToolCalled(session="s", call_id="1", tool="t", arguments=arguments, at=START)
    log_unchecked(retold, Draft("default", "large", large))
    retold.ingest(fact(1, "Cy", "city", "Oslo"), flags=["--no-wait"])
    worker = workers.start(retold)
    workers.until(lambda: retold.facts() and retold.sql("SELECT 1 FROM tool_calls"), worker)
    assert retold.values("SELECT arguments FROM tool_calls") == [arguments]
    assert "stalled" not in workers.stop(worker)
    assert verified(retold)
