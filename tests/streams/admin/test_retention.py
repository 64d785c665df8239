"""Old text expires, and what was learned from it stays."""

from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from retold.projections.erasures import retention
from retold.streams.admin import overwriting
from retold.streams.admin.retention import apply_retention
from tests.events import post
from tests.streams.admin.traces import traces, verified

FILLER = "Zorblat weather again, nothing to add to what was said. " * 8
KEPT = ("fact_versions", "fact_history", "entity_relation_members", "items")
OLD = [
    post(1, "Ann Lee", f"I live in Oslo. {FILLER}", attachments=[{"description": "Zorblat at dusk"}]),
    post(2, "Ann Lee", "Zorblat or not, I live in Oslo", "2024-02-01"),
    post(3, "Ann Lee", "I moved to Riga. My wife Mia is a nurse", "2024-03-01"),
    *(post(number, "Bob Ray", FILLER) for number in range(4, 12)),
]


def ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


def kept(product):
    return [product.values(f"SELECT t::text FROM {view} t") for view in KEPT]


@pytest.mark.long_after(1)
def test_text_expires_and_facts_stand_under_every_run(on_either_log, postgres):
    retold = on_either_log
    retold.ingest(*OLD, post(20, "Bob Ray", "I work at Norvik", "2025-06-01"))
    retold.json("promote", retold.json("reprocess")["run"])
    retold.json("export", "older")
    before, what = kept(retold), ("erase", "--before", "2025", "--keep-facts")
    assert retold.json(*what, "--dry-run")["messages_expired"] == 11 and retold.values("SELECT 1 FROM summaries")
    with mock.patch.object(retention, "PAGE", 4):
        assert retold.json(*what, "--yes")["messages_expired"] == 11
    assert retold.json(*what, "--yes")["erasure_id"] is None

    if retold.system.store.log.name != "embedded":
        retold.close()
        postgres.lose(retold)
    for step in (["rebuild"], ["restore", "older"], ["promote", "initial"], ["reprocess"]):
        if run := retold.json(*step).get("run"):
            retold.json("promote", run)
        assert kept(retold)[2:] == before[2:]
        assert [row for row in kept(retold)[1] if "Norvik" not in row] == [r for r in before[1] if "Norvik" not in r]
    assert retold.ingest(*OLD)["duplicates"] == 11
    assert (traces(retold), retold.json("recall", "weather")["messages"]) == ([], [])
    assert retold.values("SELECT DISTINCT quote FROM fact_evidence") == ["I work at Norvik", None]
    assert "quote has expired" in retold.run("show", "Ann Lee").out
    assert verified(retold)

    confidence = "SELECT confidence FROM fact_history WHERE value = 'Oslo'"
    sure = retold.values(confidence)
    retold.ingest(post(21, "Ann Lee", "I moved to Pau", "2025-07-01"))
    assert retold.values(confidence) == sure


def test_items_stay_unless_they_are_dropped(retold):
    item = {"entity": "Ann Lee", "predicate": "note", "text": "Stated, not said", "stated_at": ago(900)}
    retold.ingest(
        post(1, "Ann Lee", "Please remember that my locker is Zorblat"), {"type": "item.stated", "id": "1", **item}
    )
    what = ("erase", "--before", "2025", "--keep-facts")
    assert "Items stay too: 1" in retold.run(*what, "--dry-run").out
    retold.json(*what, "--yes")
    assert len(retold.values("SELECT text FROM items")) == 2
    receipt = retold.json(*what, "--drop-items", "--yes")
    assert (receipt["items"], receipt["messages_expired"]) == (1, 0)
    assert (retold.values("SELECT text FROM items"), traces(retold)) == (["Stated, not said"], [])
    assert verified(retold)


def test_without_keep_facts_old_messages_go_with_their_facts(retold):
    retold.ingest(post(1, "Ann Lee", "I live in Zorblat"), post(2, "Ann Lee", "I work at Norvik", "2025-01-01"))
    assert retold.json("erase", "--before", "2025", "--yes")["facts"] == 1
    assert (retold.facts(), traces(retold)) == ([("Ann Lee", "company", "Norvik")], [])


def test_a_standing_retention_takes_one_pass_from_where_it_was_and_no_unread_message(retold):
    size = "SELECT sum(length(body)) FROM retold_log.events"
    retold.ingest(*OLD, post(1, "Cy Fox", "Quux is kept", space="other"))
    [before] = retold.values(size)
    assert retold.json("retention", "set", "--text-days", "30")["expired"]["messages_expired"] == 11
    assert retold.values(size)[0] < before
    retold.json("retention", "set", "--text-days", "10", "--space", "second")
    assert retold.json("retention", "show")["text_days"] == 30

    retold.ingest(post(30, "Bob Ray", "Zorblat", ago(40)))
    late = [
        post(31, "Bob Ray", "Zorblat. I live in Pau", ago(days), space=s)
        for s, days in (("default", 31), ("second", 11))
    ]
    retold.ingest(*late, flags=["--no-wait"])
    assert not apply_retention(retold.system.store)
    with (
        mock.patch.object(overwriting, "scan", wraps=overwriting.scan) as scan,
        mock.patch.object(overwriting, "decode", wraps=overwriting.decode) as decode,
    ):
        retold.ingest(post(32, "Bob Ray", "Recent", ago(29)), *late)
    decoded = [json for (json, _), _ in decode.call_args_list if b'"retold.message.posted' in json]
    assert (scan.call_count, len(decoded)) == (1, 3)
    assert retold.facts().count(("Bob Ray", "city", "Pau")) == 2
    assert retold.values("SELECT text FROM messages WHERE text IS NOT NULL") == ["Quux is kept", "Recent"]
    assert traces(retold) == [] and verified(retold)

    assert retold.json("retention", "off")["text_days"] is None
    retold.ingest(post(33, "Bob Ray", "Old, and kept", ago(99)))
    assert "Old, and kept" in retold.values("SELECT text FROM messages")
