"""Items are those of reading in the order of time, in whatever order the chats were read."""

import random
from collections import defaultdict
from datetime import UTC, datetime
from operator import itemgetter
from types import SimpleNamespace

import pytest

from retold.agents.extraction.hosted.window_memory import entry_of
from retold.agents.extraction.local import LocalExtractor
from retold.agents.extraction.window import LOOKBACK, Extraction, Message, Window
from retold.agents.fusion.item_timeline import Party, Said, item_timelines
from retold.agents.fusion.state import item_group_of
from retold.features.memory.search import recall
from retold.features.operation import Call
from retold.projections.queues.leases import ExtractionScope
from retold.schemas.ontology import default_ontology
from retold.schemas.people import Sender
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.extraction import recheck
from retold.streams.stages.extraction.queue import ENQUEUE
from retold.streams.stages.extraction.reader import ChatReader
from tests.events import delete, post
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import nothing
from tests.product import eventually
from tests.streams.admin.traces import in_tables, verified
from tests.streams.stages.test_order import items_after

PLAN = post(1, "Ann", "I'm going to Lisbon on the 5th.", chat="a")
AGAIN = post(2, "Ann", "I'm going to Lisbon on the 5th.", chat="b")
OFF = post(3, "Ann", "The Lisbon trip is off.", chat="b")
SAID = AGAIN["text"]
TALK = [
    "I'm flying to {city} on March 3.",
    "I'm flying to {city} on March 3.",
    "I'm going to {city} in March.",
    "The {city} trip is off.",
    "{city} got moved to 21 June.",
    "I'll send you the {thing} by Friday.",
    "Just sent the {thing}.",
    "I'll send you photo {number} by Friday.",
    "I'll send you photo {number} by Friday.",
    "Just sent photo {number}.",
    "I prefer window seats.",
    "From now on I prefer aisle seats.",
    "Hello",
]


def talk(chance, size):
    """Two people keep coming back to a few things in four chats. Some of it is said within one instant."""
    for number in range(size):
        city, thing = chance.choice(["Lisbon", "Oslo", "Rome"]), chance.choice(["invoice", "slides", "contract"])
        text = chance.choice(TALK).format(city=city, thing=thing, number=chance.randint(100, 160))
        sender = chance.choice(["Ann", "Ann", "Ann", "Ben"])
        yield post(number, sender, text, at=number - number % 2, chat=chance.choice("abcd"))


@pytest.mark.parametrize(("seed", "size"), [(0, 60), (1, 400)])
@pytest.mark.long_after(1)
def test_chats_in_any_order_give_the_items_of_reading_in_the_order_of_time(retold, monkeypatch, seed, size):
    monkeypatch.setattr(recheck, "PAGE", size // 6)
    chance = random.Random(seed)
    said = sorted(talk(chance, size), key=itemgetter("sent_at", "chat"))
    chats = [[message for message in said if message["chat"] == name] for name in "abcd"]
    backwards = [said[at : at + size // 2] for at in (size // 2, 0)]
    first, *others = items_after(retold, [said], chance.sample(chats, 4), backwards)
    assert others == [first] * len(others)
    assert sorted((name, text, status or "", at) for name, text, status, at in first) == read_in_order(said)
    live = retold.views()
    retold.json("rebuild")
    retold.ingest()
    assert retold.views() == live


def read_in_order(messages):
    """The states of the items if each message is read alone, knowing all that came before. It needs no database."""
    entries, earlier, ontology = [], defaultdict(list), default_ontology()
    memory = SimpleNamespace(item_claims=lambda *_: entries)
    for sent in messages:
        sender, before = Sender(id=sent["sender"], name=sent["sender"]), earlier[sent["chat"]]
        message = Message(sent["id"], sender, datetime.fromisoformat(sent["sent_at"]), sent["text"])
        roster = tuple({one.sender.id: one.sender for one in before}.values())
        window = Window("0", sent["chat"], ontology, (message,), tuple(before[-LOOKBACK:]), roster=roster)
        LocalExtractor().extract(window, memory, found := Extraction())
        claims = [claim for claim in found.claims[message.id] if claim.type == "item"]
        entries += [entry_of(window, message, claim, number) for number, claim in enumerate(claims)]
        before.append(message)
    groups = defaultdict(list)
    for entry in entries:
        who = entry.origin.speaker_id
        groups[item_group_of("0", entry)].append(Said(entry, entry.item, Party(entry.item.subject, who), {}, who))
    timelines = (line for group, said in groups.items() for line in item_timelines("0", group, said, ontology))
    states = (
        (one.subject.mention.name, one.text, one.status or "", one.since) for line in timelines for one in line.states
    )
    return sorted(states)


def statuses(retold):
    return retold.values("SELECT status FROM items")


def read_unchecked(retold, *events):
    """As a process does that stops before it has checked the items."""
    retold.ingest(*events, flags=["--no-wait"])
    reader = started(retold)
    eventually(lambda: not reader.step())
    reader.close()


def started(retold):
    catch_up(retold.system.store, ENQUEUE)
    reader = ChatReader(retold.system.store, LocalExtractor(), ExtractionScope("local"), retold.system.budget())
    assert reader.step()
    return reader


@pytest.mark.long_after(1)
def test_a_plan_is_called_off_from_another_chat_whichever_comes_first(on_either_log):
    ways = [[PLAN, AGAIN, OFF]], [[AGAIN, OFF], [PLAN]], [[OFF], [PLAN]], [[PLAN], [AGAIN, OFF]]
    first, *others = items_after(on_either_log, *ways)
    assert [status for _, _, status, _ in first] == ["cancelled", "open"]
    assert others == [first] * len(others)
    assert verified(on_either_log)


def test_a_new_run_follows_up_across_chats_too(retold):
    retold.ingest(PLAN, AGAIN, OFF)
    retold.json("promote", retold.json("reprocess")["run"])
    assert statuses(retold) == ["cancelled"]


def test_a_late_opening_is_followed_up_from_far_on_in_its_own_chat(retold):
    filler = [post(number, "Ann", "Hello", chat="a") for number in range(10, 11 + LOOKBACK)]
    retold.ingest(*filler, post(50, "Ann", OFF["text"], chat="a"))
    retold.ingest(PLAN)
    assert statuses(retold) == ["cancelled"]


def test_a_worker_checks_what_was_outdated_when_the_log_was_exported(retold, new_product):
    retold.ingest(OFF)
    read_unchecked(retold, PLAN)
    retold.json("export", backup := retold.folder / "log.jsonl")
    restored = new_product()
    restored.json("restore", backup)
    restored.spawn("worker")
    eventually(lambda: statuses(restored) == ["cancelled"])


def test_a_follow_up_that_is_being_read_when_its_item_is_logged_is_checked(retold):
    retold.ingest(OFF, flags=["--no-wait"])
    slow = started(retold)
    eventually(slow._done.qsize)  # it has found no item, and has logged nothing
    read_unchecked(retold, PLAN)
    checker = recheck.Rechecker(retold.system.store)
    for _ in range(3):
        checker.step()
    slow.close(patience=60)
    retold.ingest()
    assert statuses(retold) == ["cancelled"]


def test_a_change_by_hand_stays_on_its_item_and_a_forgotten_item_stays_away(retold):
    for space, command in (("0", ("items", "update", "--status", "done")), ("1", ("forget",))):
        retold.ingest(AGAIN | {"space": space})
        [item_id] = retold.values("SELECT item_id FROM items WHERE space = %s", space)
        retold.json(*command, item_id, "--space", space)
    retold.ingest(PLAN | {"space": "0"}, PLAN | {"space": "1"})
    quoted = "SELECT space, status, chat FROM items JOIN item_evidence USING (space, item_id) WHERE chat IS NOT NULL"
    assert retold.values(quoted) == [("0", "done", "b"), ("0", "open", "a"), ("1", "open", "a")]


def test_a_message_that_is_erased_while_it_is_checked_does_not_come_back(retold, monkeypatch):
    retold.ingest(OFF)
    read_unchecked(retold, PLAN)
    changes = recheck._changes

    def erasing(*arguments):
        monkeypatch.setattr(recheck, "_changes", changes)
        retold.json("erase", "--chat", "b", "--yes")
        return changes(*arguments)

    monkeypatch.setattr(recheck, "_changes", erasing)
    recheck.Rechecker(retold.system.store).finish(None, 60)
    retold.json("export", backup := retold.folder / "log.jsonl")
    assert "trip is off" not in backup.read_text()


def test_the_other_chat_gets_nothing_of_a_late_opening(retold):
    retold.ingest(post(0, "Ben", "Hi", chat="b"), AGAIN)
    retold.ingest(PLAN | {"text": "I'm going to Lisbon with Zoltan on the 5th."})
    assert len(statuses(retold)) == 1
    assert "Zoltan" in retold.run("context", "Ann").out
    seen = retold.run("context", "Ben")
    assert seen.code == 0 and "Zoltan" not in seen.out


def test_a_repeat_stands_where_its_opening_is_hidden_or_erased(retold):
    retold.ingest(post(0, "Ben", "Hi", chat="b"), PLAN | {"text": "I'm going to Lisbon with Zoltan on the 5th."}, AGAIN)
    assert len(retold.values("SELECT text FROM item_history")) == 1
    assert [hit.text for hit in recall(Call(retold.system, "default"), "Lisbon", user_id="Ben").items] == [SAID]
    assert "Lisbon" not in retold.run("erase", "--chat", "a", "--yes").out
    assert retold.values("SELECT entity_name, text, status FROM items") == [("Ann", SAID, "open")]
    assert verified(retold)


@pytest.mark.parametrize(
    ("change", "left"), [(("forget",), []), (("items", "update", "--status", "cancelled"), ["cancelled"])]
)
def test_a_change_by_hand_passes_to_a_repeat_when_the_opening_is_erased(retold, change, left):
    opening = PLAN | {"text": "I'm going to Lisbon with Zorblat on the 5th."}
    retold.ingest(opening, AGAIN, post(3, "Ann", PLAN["text"], chat="c"))
    retold.json(*change, *retold.values("SELECT item_id FROM items"))
    for chat in "ab":
        retold.json("erase", "--chat", chat, "--yes")
        assert (statuses(retold), in_tables(retold)) == (left, [])
    retold.ingest(post(0, "Ann", "I'm flying to Oslo on March 3.", chat="d"))  # starts a check of what came after
    assert retold.values("SELECT status FROM items WHERE text = %s", SAID) == left
    assert verified(retold)


def test_a_repeat_takes_the_place_of_a_deleted_opening(retold):
    retold.ingest(PLAN, AGAIN)
    retold.ingest(delete(PLAN["id"], chat="a"))
    assert statuses(retold) == ["open"]
    retold.ingest(OFF)
    assert statuses(retold) == ["cancelled"]


def test_what_a_hosted_model_has_read_is_not_read_again(retold):
    with FakeAnthropic(respond=nothing) as model:
        retold.use_model(model)
        retold.ingest(OFF, flags=["--extractor", "claude"])
        calls = model.calls
        retold.ingest(PLAN)
        assert (statuses(retold), model.calls) == (["open"], calls)


def test_a_follow_up_may_have_the_id_that_its_opening_has_in_another_chat(retold):
    seats = post(1, "Ann", "I prefer window seats.", chat="c"), post(1, "Ann", "From now on aisle seats.", 2, chat="d")
    retold.ingest(PLAN, OFF | {"id": PLAN["id"]}, *seats)
    assert retold.values("SELECT text, status FROM items") == [
        (PLAN["text"], "cancelled"),
        ("From now on aisle seats.", None),
    ]


def test_an_item_that_was_changed_by_hand_keeps_its_follow_ups(retold):
    retold.ingest(AGAIN, post(3, "Ann", "Lisbon got moved to 21 June.", chat="b"))
    [item_id] = retold.values("SELECT item_id FROM items")
    retold.json("items", "update", item_id, "--text", "Conference in Lisbon")
    retold.ingest(PLAN)
    assert retold.values("SELECT date::date::text FROM items WHERE item_id = %s", item_id) == ["2024-06-21"]


def test_a_repeat_is_forgotten_with_its_item_only_if_it_was_said_before(retold):
    retold.ingest(PLAN)
    retold.json("forget", *retold.values("SELECT item_id FROM items"))
    retold.ingest(AGAIN)
    assert statuses(retold) == []
    retold.ingest(post(4, "Ann", PLAN["text"], datetime.now(UTC).isoformat(), chat="b"))
    assert statuses(retold) == ["open"]


def test_a_new_run_does_not_bring_a_forgotten_item_back_from_a_repeat(retold, monkeypatch):
    monkeypatch.setattr(LocalExtractor, "window_size", 1)
    retold.ingest(PLAN, AGAIN | {"chat": "a"})
    retold.json("forget", *retold.values("SELECT item_id FROM items"))
    retold.json("promote", retold.json("reprocess")["run"])
    assert statuses(retold) == []


def test_a_deleted_cancellation_leaves_one_plan_whenever_the_deletion_comes(retold):
    said, deletion = [PLAN, OFF, post(4, "Ann", PLAN["text"], chat="c")], delete(OFF["id"], chat="b")
    early, late = items_after(retold, [[deletion], said], [said, [deletion]])
    assert len(early) == 1
    assert late == early


def test_each_period_of_one_value_keeps_its_id_when_its_message_is_read_again(retold):
    said = "I moved to Riga. The Lisbon trip is off.", "I moved to Oslo.", "I moved to Riga. Just sent the slides."
    moves = [post(number, "Ann", text, f"2024-0{number}-01", chat="b") for number, text in enumerate(said, 2)]
    retold.ingest(moves[2])
    retold.ingest(*moves[:2])
    periods = "SELECT fact_id, value, valid_from FROM fact_history"
    assert len(before := retold.values(periods)) == 3
    retold.ingest(PLAN, post(2, "Ann", "I'll send you the slides by Friday.", chat="a"))
    assert (statuses(retold), retold.values(periods)) == (["cancelled", "done"], before)
    retold.json("promote", retold.json("reprocess")["run"])
    assert retold.values(periods) == before


def test_a_post_that_waits_sees_what_its_late_opening_changes(served, space):
    for event in (OFF, PLAN):
        served.post("/v1/events", [event], space=space, wait=True)
    assert [item["status"] for item in served.get("/v1/items", space=space)["items"]] == ["cancelled"]
