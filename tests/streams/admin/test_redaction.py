"""An erasure takes the one who is named, all of them, and nothing of anyone else."""

import json
import os
import random
from datetime import UTC, datetime
from unittest import mock

import pytest

from retold.projections.db.embedded import EmbeddedPostgres
from tests.events import edit, entity, fact, post, relation, when, withdraw
from tests.fakes.script import Answer
from tests.product import Product
from tests.retold.features.work.interface import Work
from tests.streams.admin.traces import traces, verified

ZOE = {"id": "tg:90210", "name": "Zoe Zorblat", "handle": "zorb_z"}
CARL = "I live in Ystad and my brother Erik is a pilot"


def erase(product, *target):
    return product.json("erase", *target, "--yes")


def texts(product):
    return product.values("SELECT text FROM messages")


def test_only_an_id_a_handle_or_an_exact_name_is_a_target(retold):
    senders = (
        "Ivan Petrov",
        "Ivan",
        "Sam Jones",
        ZOE,
        {"id": "u1", "name": "Jo Bloggs"},
        {"id": "u2", "name": "Jo Bloggs"},
    )
    retold.ingest(*(post(n, sender, "Hello") for n, sender in enumerate(senders)))
    assert "Sam Jones" in retold.run("erase", "--entity", "Samantha Jones", "--yes").err
    assert "several" in retold.run("erase", "--entity", "Jo Bloggs", "--yes").err
    gone = [erase(retold, "--entity", name) for name in ("ivan  petrov", "Ivan Petrov", "@zorb_z", "u1")]
    assert [(one["entity"]["name"], one["messages"]) for one in gone] == [
        ("Ivan Petrov", 1),
        ("already erased", 0),
        ("Zoe Zorblat", 1),
        ("Jo Bloggs", 1),
    ]
    assert retold.values("SELECT sender_name FROM messages") == ["Ivan", "Jo Bloggs", "Sam Jones"]


def test_a_dry_run_says_what_would_go_and_a_terminal_asks(retold):
    retold.ingest(
        post(1, ZOE, "My friend Bob lives in Rome"),
        post(2, "Zoe Miller", "Hello"),
        post(3, "Ann Lee", "Zoe is late. Lunch with Zoe Zorblat, then?"),
    )
    views = retold.views()
    dry = retold.json("erase", "--entity", "Zoe Zorblat", "--dry-run")
    assert (dry["erasure_id"], dry["messages"], dry["messages_redacted"]) == (None, 1, 1)
    assert ("Bob", "city", "Rome") in [(one["entity_name"], one["topic"], one["value"]) for one in dry["others_lose"]]
    assert [(one["chat"], one["id"]) for one in dry["doubtful"]] == [("chat", "3")]
    with mock.patch("retold.cli.erasure._is_terminal", return_value=True):
        refused = retold.run("erase", "--entity", "Zoe Zorblat", stdin=b"n\n")
        assert refused.code == 1 and "Others lose" in refused.out and "Zoe is late" in refused.out
        assert retold.views() == views
        assert "Zoe Zorblat" in retold.run("erase", "--entity", "Zoe Zorblat", stdin=b"y\n").out
    assert texts(retold) == ["Hello", "Zoe is late. Lunch with [erased], then?"]


@pytest.mark.long_after(1)
def test_others_facts_stand_through_a_rebuild_a_reprocess_and_a_rollback(on_either_log):
    retold, events = on_either_log, [post(1, "Carl Berg", "I live in Lund"), post(2, "Carl Berg", CARL, "2024-06-01")]
    retold.ingest(*events)
    retold.json("promote", retold.json("reprocess")["run"])
    retold.json("export", "older")
    own = "SELECT * FROM fact_versions WHERE predicate = 'city'"
    before = retold.values(own)
    assert erase(retold, "--entity", "Erik")["messages_redacted"] == 1
    for step in (["rebuild"], ["restore", "older"], ["promote", "initial"], ["reprocess"]):
        if run := retold.json(*step).get("run"):
            retold.json("promote", run)
        assert retold.facts() == [("Carl Berg", "city", "Ystad")]
        assert retold.values(own)[0] == before[0]
    assert retold.ingest(*events)["duplicates"] == 2
    assert retold.ingest(edit(2, f"{CARL}!"))["erased"] == 1
    assert texts(retold) == ["I live in Lund", "I live in Ystad and [erased]"]
    assert retold.values(
        "SELECT bool_and(strpos(text, quote) > 0) FROM fact_evidence JOIN messages USING (message_id)"
    )[0]
    assert traces(retold, "Erik") == traces(retold, "pilot") == []
    assert retold.json("recall", "Ystad")["messages"][0]["text"] == "I live in Ystad and [erased]"
    assert verified(retold)


def test_a_note_loses_only_the_name_and_one_that_was_forgotten_stays_so(retold):
    retold.ingest(post(1, ZOE, "Hello"))
    for text in ("Locker 4711, beside Zoe Zorblat", "Locker 815, beside Zoe Zorblat"):
        retold.json("remember", text, "--user-id", "ann")
    retold.json("forget", *retold.values("SELECT item_id FROM items WHERE text ~ '4711'"))
    erase(retold, "--entity", "Zoe Zorblat")
    assert retold.values("SELECT text FROM items") == ["Locker 815, beside [erased]"]
    shown = retold.run("context", "--user-id", "ann", "--query", "locker").out
    assert "Locker 815" in shown and "Locker 4711" not in shown
    assert traces(retold) == [] and verified(retold)


def test_a_team_and_others_records_lose_only_the_one_erased(retold):
    work, mates = Work(retold), [(name, "member") for name in ("Ann Lee", "Bob Ray", "Cy Fox", "Dee Orr")]
    johns = [{"id": key, "name": "John Smith"} for key in ("u1", "u2")]
    team = relation(1, "team", *mates, ("", "member", {"entity": johns[0]}))
    shop = fact(4, "", "city", "Rome", entity=entity("Target", "organization"))
    work.ingest(team, shop, *(fact(n, "", "city", "Oslo", entity=john) for n, john in enumerate(johns, 2)))
    relation_id = work.rows("relation_id", "entity_relations")
    theirs = work.store_memory("John Smith likes tea", entities=["u2"])
    party = work.create_workflow("Offsite", description="Invitees: Ann Lee, John Smith, Bob Ray", idempotency_key="k")
    launch = work.create_workflow("Target date for the launch")

    assert erase(retold, "--entity", "u1", "--space", work.space)["records"] == 0
    assert [one["id"] for one in erase(retold, "--entity", "Target", "--space", work.space)["doubtful"]].count(
        launch.id
    )
    for _ in ("live", "rebuilt"):
        assert work.rows("relation_id", "entity_relation_members") == relation_id * 4
        assert work.get_memory(theirs.id).content == "John Smith likes tea"
        assert work.get_workflow(party.id).workflow.description == "Invitees: Ann Lee, [erased], Bob Ray"
        assert work.get_workflow(launch.id).workflow.title == "Target date for the launch"
        assert verified(retold)
        retold.json("rebuild")
    older = relation(9, "team", ("Eve Ek", "member"), ("Fay Ek", "member"), ("", "member", {"entity": johns[0]}))
    for _ in range(2):
        work.ingest(team, older)
        assert (len(work.rows("role", "entity_relation_members")), traces(retold, '"u1"')) == (6, [])


@pytest.mark.parametrize(("log", "target"), [("embedded", ["--all"]), ("kafka", ["--chat", "chat"])])
@pytest.mark.long_after(1)
def test_only_what_was_erased_stays_out(new_product, log, target):
    retold = new_product(log)
    old = [post(1, ZOE, "I live in Zorblat"), edit(1, "I live in Zorblatville"), post(2, ZOE, "Hi", "2099-01-01")]
    retold.ingest(*old)
    erase(retold, *target)
    new = [
        post(1, "Ann Lee", "I live in Oslo"),
        post(2, "Ann Lee", "Hi"),
        post(3, ZOE | {"name": "Z"}, "Hm", "2025-06-01"),
    ]
    assert retold.ingest(*new)["accepted"] == 3
    assert retold.ingest(*old, post(1, ZOE, "Zorblat, as a later export has it"))["erased"] == 4
    assert retold.ingest(edit(1, "I live in Bergen", "2024-02-01"))["accepted"] == 1
    for _ in ("live", "rebuilt"):
        assert (retold.facts(), traces(retold)) == ([("Ann Lee", "city", "Bergen")], [])
        assert verified(retold)
        retold.json("rebuild")
    erase(retold, "--chat", "chat", "--id", "1")
    assert traces(retold, "Bergen") == []


def test_a_new_statement_may_reuse_an_erased_id_and_be_withdrawn(retold):
    retold.ingest(fact(1, "Zoe Zorblat", "city", "Oslo"), withdraw(1))
    erase(retold, "--all")
    done = retold.ingest(
        fact(1, "Zoe Zorblat", "city", "Oslo", "2025-01-01"), fact(1, "Ann", "city", "Oslo"), withdraw(1)
    )
    assert (done["accepted"], done["erased"], retold.facts()) == (1, 2, [("Ann", "city", "Oslo")])
    retold.ingest(withdraw(1, at=when("2025-04-01")))
    assert retold.facts() == [] and verified(retold)


def test_another_ivan_gets_in_from_an_older_export(retold):
    retold.ingest(post(5, "Ivan", "I live in Zorblat"))
    erase(retold, "--entity", "Ivan")
    done = retold.ingest(post(1, "Ivan", "I live in Omsk", chat="school"), post(1, "Ivan", "Zorblat was his too"))
    assert (done["accepted"], done["erased"], retold.facts()) == (1, 1, [("Ivan", "city", "Omsk")])


def test_nothing_that_names_her_is_left_or_comes_later(retold):
    call = {"type": "tool.called", "session": "s", "tool": "t", "at": when(0)}
    item = {"type": "item.stated", "id": "i", "entity": "Ann Lee", "predicate": "commitment", "stated_at": when(0)}
    photo = {"kind": "image", "name": "zoe_zorblat.jpg", "description": "A cake. Zoe Zorblat cuts it"}
    events = [
        post(1, ZOE, "Hello"),
        post(2, "Ann Lee", "See above", mentions=[ZOE, {"id": "Bob Ray"}], metadata={"to": ZOE["id"], "n": 1}),
        post(3, "Ann Lee", "The venue is booked. Zoe Zorblat has gout", chat="other", attachments=[photo]),
        post(4, "Ann Lee", "I have gout", forwarded_from="Zoe Zorblat", chat_title="Trip with Zoe Zorblat"),
        post(5, "Ann Lee", "Fine", chat_title="Trip with Zoe Zorblat"),
        edit(9, "Ahead of its post, on Zoe Zorblat"),
        item | {"text": "Send the report to Zoe Zorblat"},
        call | {"id": "1", "arguments": {"user": ZOE["id"], "has": "gout"}},
        call | {"id": "2", "arguments": {"to": "@zorb_z"}},
        call | {"id": "3", "arguments": {"to": "Bob Ray"}},
    ]
    retold.ingest(*events)
    (cut := retold.folder / "cut.jsonl").write_text(json.dumps(events[0]) + '\n{"text": "gout", "sender": "Zoe Zorbl\n')
    retold.run("ingest", cut)
    retold.ingest(post(6, "Bob Ray", "I live in Riga. My friend Zoe Zorblat lives in Pau"), flags=["--no-wait"])
    assert erase(retold, "--entity", ZOE["id"])["unread"] == 0
    later = [
        post(7, "Bob Ray", "Gout!", "2025-01-01", forwarded_from=who) for who in ({"id": ZOE["id"]}, "Zoe Zorblat")
    ]
    assert retold.ingest(*later, *events)["accepted"] == 0

    for word in ("Zorbl", "zorb_z", ZOE["id"], "gout"):
        assert traces(retold, word) == []
    assert retold.facts() == [("Bob Ray", "city", "Riga")]
    assert retold.values("SELECT text FROM items WHERE source = 'imported'") == ["Send the report to [erased]"]
    assert retold.values("SELECT call_id FROM tool_calls") == ["3"]
    assert "The venue is booked. [erased]" in texts(retold)
    assert verified(retold)


def test_an_unread_or_failed_message_is_redacted_and_then_read_once(hosted, model):
    retold, read = hosted(), model.respond
    retold.ingest(post(1, "Ann Lee", "My wife Zorblata lives in Rome"))
    model.respond = lambda asked: Answer(stop="refusal")
    retold.run("ingest", retold.write([post(3, "Ann Lee", "I work at Norvik, and Zorblata does not")]))
    model.respond = read
    retold.ingest(post(2, "Ann Lee", "I live in Oslo. My wife Zorblata works at Acme"), flags=["--no-wait"])
    assert erase(retold, "--entity", "Zorblata")["unread"] == 2
    retold.json("promote", retold.json("reprocess")["run"])
    retold.json("promote", "initial")
    assert (retold.facts(), traces(retold)) == ([("Ann Lee", "city", "Oslo"), ("Ann Lee", "company", "Norvik")], [])


SEEDS = range(int(os.environ.get("HISTORY_SEEDS", "1")))
CITIES, JOBS = ("Oslo", "Riga", "Lyon", "Porto", "Graz", "Turku"), ("pilot", "nurse", "teacher", "dentist")
OWN = ("I live in {city}", "I work at {firm}", "I'm allergic to {food}", "I moved to {city}", "I speak {tongue}")
OF_HER = (
    "my friend {name} is a {job}",
    "my friend {name} lives in {city}",
    "{name} will be late",
    "I had lunch with {name}",
    "I'll send {name} the report tomorrow",
    "ask @{handle} about it",
)


def random_chats(rng, senders):
    def sentence(pattern, whom):
        values = {"city": CITIES, "job": JOBS, "firm": ("Norvik", "Acme"), "food": ("penicillin", "peanuts")}
        return pattern.format(**whom, **{k: rng.choice(v) for k, v in values.items()}, tongue="Polish")

    for number in range(60):
        sender, other = rng.sample(senders, 2)
        parts = [sentence(rng.choice(some), other) for some in rng.sample([OWN, OWN, OF_HER], rng.randint(1, 3))]
        more = rng.choice([{}, {}, {"mentions": [other]}, {"metadata": {"cc": other["id"]}}])
        text = rng.choice([". ", " and ", ", but "]).join(parts)
        yield post(number, sender, text, number * 2000, chat=(chat := rng.choice("abc")), **more)
        if rng.random() < 0.1:
            yield edit(number, sentence(rng.choice(OWN + OF_HER), other), chat=chat)


def in_files(folder, word):
    return [str(path) for path in folder.rglob("*") if path.is_file() and word.lower() in path.read_bytes().lower()]


@pytest.mark.parametrize("seed", SEEDS)
def test_for_random_chats_and_targets_she_is_in_no_file_and_others_own_facts_are_unchanged(open_folder, seed):
    rng, retold = random.Random(seed), Product(open_folder)
    names = ("Ann Zorblat", "Bob Quuxley", "Carl Vrandt", "Dee Plimko", "Eve Snarsby")
    senders = [{"id": f"id:{name[-6:].lower()}", "name": name, "handle": f"{name[-6:].lower()}_x"} for name in names]
    server = EmbeddedPostgres(retold.system.settings.home, retold.system.settings.cache)
    own = """SELECT DISTINCT f.entity_id, predicate, value, message_id, chat FROM fact_history f
             JOIN fact_evidence USING (space, fact_id) JOIN messages m USING (space, chat, message_id)
             WHERE sender_entity_id = f.entity_id AND sender_name <> %s"""
    try:
        retold.ingest(*random_chats(rng, senders))
        for whom in (targets := rng.sample(senders, 3)):
            before, marker = retold.values(own, whom["name"]), whom["name"][-6:]
            assert before and traces(retold, marker)
            erase(retold, "--entity", whom["id"])
            assert traces(retold, marker) == []
            assert retold.values(own, whom["name"]) == before
        assert verified(retold)
        assert in_files(server.data, marker.encode())
        retold.close()
        retold.json("stop")
        assert [in_files(open_folder / "home", whom["name"][-6:].encode()) for whom in targets] == [[]] * 3
        assert retold.values(own, whom["name"]) == before
    finally:
        retold.close()
        server.stop()


def test_importing_an_export_again_brings_back_nothing_that_was_redacted_or_has_expired(retold):
    lines = ("Zoe Zorblat: Hello", "Ann Lee: Lunch with Zoe Zorblat was fun. I live in Oslo", "Ann Lee: Quux, said I")
    export = retold.folder / "WhatsApp Chat with Club.txt"
    export.write_text("".join(f"2{day}/03/2024, 09:15 - {line}\n" for day, line in enumerate(lines)))
    retold.json("ingest", export, "--tz", "UTC")
    for target, word in ((["--entity", "Zoe Zorblat"], "Zorblat"), (["--before", "2025", "--keep-facts"], "Quux")):
        erase(retold, *target)
        assert retold.json("ingest", export, "--tz", "UTC")["accepted"] == 0
        assert (traces(retold, word), retold.values("TABLE dead_letters")) == ([], [])


def test_her_handle_leaves_an_items_key_and_the_item_stays_the_same(retold):
    def item(number, key, **more):
        said = {"entity": "Ann Lee", "predicate": "commitment", "text": "Buy a cake", "stated_at": when(number)}
        return {"type": "item.stated", "id": str(number), "key": key, **said, **more}

    retold.ingest(post(1, ZOE, "Hello"), item(2, "zorb_z-birthday"), item(3, "call-zorb_z"))
    retold.ingest(item(4, "other", text="Ask zorb_z_2"))
    [birthday] = retold.values("SELECT item_id FROM items WHERE key = 'zorb_z-birthday'")
    retold.json("call", "update_item", birthday, "--status", "done")
    before = retold.values("SELECT item_id, status, text FROM items")
    receipt = erase(retold, "--entity", ZOE["id"])
    assert (receipt["items"], [(one["kind"], one["id"]) for one in receipt["doubtful"]]) == (0, [("statement", "4")])
    assert retold.values("SELECT item_id, status, text FROM items") == before
    assert traces(retold, "zorb_z-") == traces(retold, "-zorb_z") == [] and verified(retold)


def test_her_words_go_where_others_quote_them_and_are_listed_where_they_may(retold):
    said = "The scan showed a quillon and the last weeks have been really hard"
    old = "We could all meet at the usual place on the corner"
    retold.ingest(
        post(1, "Bob Ray", f'The sign says "{old}"', "2023-01-01"),
        post(2, ZOE, f"{said}. {old}"),
        edit(2, "Never mind"),
        post(3, ZOE, "I live in Zorbville"),
        post(4, "Ann Lee", f"> {said[:54]}\n> {said[55:]}\nSo sorry. I live in Riga", "2024-06-01"),
        post(5, "Bob Ray", "Somebody wrote “the scan showed a quillon” today", "2024-06-01", chat="other"),
        post(6, "Cy Fox", ">I live in Zorbville", "2024-06-01"),
        post(7, "Dee Orr", old, "2024-06-01"),
    )
    assert [one["id"] for one in erase(retold, "--entity", ZOE["id"])["doubtful"]] == ["7"]
    assert texts(retold) == [
        "> [erased]\n> [erased]\nSo sorry. I live in Riga",
        ">[erased]",
        "Somebody wrote “[erased]” today",
        f'The sign says "{old}"',
        old,
    ]
    assert retold.facts() == [("Ann Lee", "city", "Riga")]
    assert traces(retold, "quillon") == traces(retold, "Zorbville") == [] and verified(retold)


def test_a_claim_that_was_read_from_her_quoted_words_goes_with_them(hosted, model):
    retold = hosted()
    retold.ingest(post(1, ZOE, "Well, I live in Zorbville"), post(2, "Ann Lee", "> Well, I live in Zorbville"))
    assert ("Ann Lee", "city", "Zorbville") in retold.facts()
    erase(retold, "--entity", ZOE["id"])
    assert traces(retold, "Zorbville") == [] and verified(retold)


@pytest.mark.long_after(1)
def test_a_new_tool_call_may_reuse_an_erased_id(on_either_log):
    def call(arguments, day):
        shared = {"id": "call_1", "session": "s", "at": when(day)}
        called = {"type": "tool.called", "tool": "t", "arguments": arguments}
        return [shared | called, shared | {"type": "tool.returned", "result": "ok"}]

    retold, old = on_either_log, call({"to": "Zoe Zorblat"}, "2024-01-01")
    retold.ingest(post(1, ZOE, "Hello"), *old)
    erase(retold, "--entity", ZOE["id"])
    assert retold.ingest(*old)["erased"] == 2
    assert retold.ingest(*call({"city": "Oslo"}, "2024-02-01"))["accepted"] == 2
    assert retold.ingest(*old)["erased"] == 2
    for _ in ("live", "rebuilt"):
        assert retold.values("SELECT arguments ->> 'city', result FROM tool_calls") == [("Oslo", "ok")]
        assert traces(retold) == [] and verified(retold)
        retold.json("rebuild")
    erase(retold, "--all")
    assert traces(retold, "Oslo") == []


@pytest.mark.parametrize(
    ("marriage", "ending"),
    [
        (post(2, "Bob Ray", "My wife Zoe Zorblat is a nurse"), ["--on", "2025-02"]),
        (post(2, ZOE, "My husband Bob Ray is a nurse"), []),
        (
            post(2, "Bob Ray", "My wife Zoe Zorblat is a nurse"),
            post(3, "Bob Ray", "I divorced Zoe Zorblat", "2025-02-01"),
        ),
    ],
)
def test_erasing_a_former_wife_leaves_nobody_married_again(retold, marriage, ending):
    retold.ingest(post(1, "Bob Ray", "I am married"), marriage)
    if isinstance(ending, dict):
        retold.ingest(ending)
    else:
        retold.json("review", "end", *retold.values("SELECT relation_id FROM entity_relations"), *ending)
    status = "SELECT valid_from, valid_until FROM fact_history WHERE entity_name = 'Bob Ray' AND value = 'married'"
    [before] = retold.values(status)
    erase(retold, "--entity", "Zoe Zorblat")
    assert before[1] and retold.values(status) == [before]
    assert traces(retold) == [] and verified(retold)


def test_the_receipt_counts_the_time_for_which_a_broker_keeps_a_purged_inboxs_files(retold):
    retold.ingest(post(1, ZOE, "Hello"))
    log_by, inbox_by = (datetime(2999, month, 1, tzinfo=UTC) for month in (1, 2))
    with mock.patch.object(type(retold.system.store.log), "forget", return_value=(log_by, inbox_by)):
        receipt = erase(retold, "--all", "--purge-inbox")
    assert datetime.fromisoformat(receipt["bytes_dropped_by"]) == inbox_by


def test_a_doubtful_place_is_shown_in_whole_words(retold):
    text = "Notwithstanding everything aforementioned yesterday, Zorblat telephoned unexpectedly concerning repairs"
    retold.ingest(post(1, "Zorblat Fox", "hi"), post(2, "Zorblat Hen", "hi"), post(3, "Ann", text))
    [place] = retold.json("erase", "--entity", "Zorblat Fox", "--dry-run")["doubtful"]
    assert place["text"] == "…everything aforementioned yesterday, Zorblat telephoned unexpectedly concerning…"
