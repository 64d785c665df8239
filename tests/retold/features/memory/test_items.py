"""Items through the operations: listed, followed up by hand, and shown wherever memory is."""

import pytest

from retold import Retold
from retold.schemas.errors import Conflict, InvalidInput, NotFound
from tests.events import entity, item, post

REFUND = {"date": "2024-01-05", "properties": {"to": entity("Bob Ray")}}


@pytest.fixture
def memory(served, space):
    with Retold(served.url, space=space) as client:
        yield client


def texts(items):
    return [one.text for one in items]


def test_items_are_listed_by_date_filtered_and_paged(memory):
    events = [
        item(1, "Ann Lee", "commitment", "Refund the order", **REFUND),
        item(2, "Ann Lee", "plan", "Fly to Lisbon", date="2099-03"),
        item(3, "Bob Ray", "event", "Ran a marathon", date="2023"),
        item(4, "Bob Ray", "note", "Locker 12"),
        item(5, "Bob Ray", "commitment", "Send the slides", date="2023-12-01", status="done"),
    ]
    memory.publish(events, wait=True)

    def listed(*entity, **filters):
        return [
            events[[e["text"] for e in events].index(t)]["id"]
            for t in texts(memory.list_items(*entity, **filters).items)
        ]

    assert listed() == ["3", "5", "1", "2", "4"]
    assert (listed(status="open"), listed(status="Done"), listed(overdue=True)) == (["1", "2"], ["5"], ["1"])
    assert listed("Bob", predicate="commitment") == ["5"] and listed(user_id="crm:Ann Lee") == ["1", "2"]
    assert listed(since="2023-06", until="2024") == ["3", "5", "1"] and listed(user_id="nobody") == []
    paged, cursor = [], None
    while (page := memory.list_items(limit=2, cursor=cursor)).items and (paged.extend(page.items) or page.next_cursor):
        cursor = page.next_cursor
    assert paged == memory.list_items().items
    assert paged[2].properties["to"] == "Bob Ray" and paged[2].overdue and paged[3].date == "2099-03"
    for wrong in ({"status": "opne"}, {"predicate": "city"}):
        with pytest.raises(InvalidInput, match="use one of"):
            memory.list_items(**wrong)


def test_an_item_is_moved_and_completed_by_hand_and_keeps_its_history(memory):
    memory.publish([item(1, "Ann Lee", "commitment", "Refund the order", key="#7", **REFUND)], wait=True)
    [opened] = memory.list_items().items
    memory.update_item(opened.item_id, date="2024-02-01")
    done = memory.update_item(opened.item_id, status="done", text="Refund it all", idempotency_key="k")
    assert done == memory.update_item(opened.item_id, status="done", text="Refund it all", idempotency_key="k")
    assert [(state.status, state.date) for state in done.history] == [
        ("open", "2024-01-05"),
        ("open", "2024-02-01"),
        ("done", "2024-02-01"),
    ]
    assert (done.text, done.source, done.overdue, done.key) == ("Refund it all", "manual", False, "#7")
    assert [one.status for one in memory.list_items(as_of="2024-06").items] == ["open"]
    with pytest.raises(InvalidInput, match="open, done, cancelled"):
        memory.update_item(opened.item_id, status="finished")
    memory.forget(opened.item_id)
    assert memory.list_items().items == [] and memory.get_item(opened.item_id).ended == "withdrawn"
    with pytest.raises(Conflict, match="withdrawn"):
        memory.update_item(opened.item_id, status="open")
    with pytest.raises(NotFound):
        memory.get_item("0" * 24)


def test_a_stated_item_is_seen_by_those_whom_it_names_alone(memory):
    senders = [post(n, entity(name), "hello", chat=name) for n, name in enumerate(("Ann Lee", "Bob Ray", "Cat Fox"))]
    memory.publish([item(1, "Ann Lee", "commitment", "Refund the order", **REFUND), *senders], wait=True)
    [refund] = memory.list_items().items
    for name, sees in (("Ann Lee", True), ("Bob Ray", True), ("Cat Fox", False)):
        assert ("Refund the order" in memory.context(user_id=f"crm:{name}", query="refund").text) is sees
    assert memory.recall("refund", user_id="crm:Cat Fox").items == []
    with pytest.raises(NotFound):
        memory.get_item(refund.item_id, user_id="crm:Cat Fox")
    assert texts(memory.brief("Bob Ray").open) == ["Refund the order"]


@pytest.mark.parametrize("chat", ["team", "default"])
def test_a_follow_up_in_a_hidden_chat_changes_nothing_for_who_was_not_there(memory, chat):
    said = [
        post(1, "Bob", "Hi", chat="team"),
        post(2, "Ann", "I'm flying to Lisbon on March 3.", chat=chat),
        post(3, "Ann", "The Lisbon trip is off.", at=3000, chat="private"),
    ]
    for events in (said[:2], said[2:]):
        memory.publish(events, wait=True)
    [trip] = memory.list_items("Ann", user_id="Ann").items
    assert trip.status == "cancelled"
    seen = memory.recall("Lisbon", user_id="Bob").items
    assert [(one.status, len(one.quotes)) for one in seen] == [("open", 1)] * (chat == "team")
    memory.update_item(trip.item_id, status="done")
    assert [one.status for one in memory.list_items(user_id="Ann").items] == ["done"]
    assert [one.status for one in memory.recall("Lisbon", user_id="Bob").items] == ["done"] * (chat == "team")


def test_items_show_in_every_command_and_a_word_by_hand_outlives_a_promotion(retold, tmp_path):
    lines = [
        "I'll send you the slides by Friday.",
        "I'm flying to Lisbon on March 3, 2099.",
        "I broke my ankle last week.",
    ]
    retold.ingest(*(post(n, "Ann Lee", text, chat="team") for n, text in enumerate([*lines, "ok", "fine", "bye"])))
    assert "overdue" in (listing := retold.run("items", "--status", "open").out) and "ankle" not in listing
    for command in (("show", "Ann"), ("brief", "Ann"), ("context", "Ann Lee"), ("recall", "slides")):
        assert "send you the slides" in retold.run(*command).out
    assert all("slides" in text for text in retold.values("SELECT text FROM summaries"))
    assert retold.values("SELECT kind FROM summaries") == ["chat", "entity"]
    with Retold(settings=retold.system.settings) as memory:
        workflow = memory.create_workflow("Prepare the call")
        assert "slides" in memory.get_context_package(workflow.id, entities=["Ann Lee"]).text

    [promise] = retold.json("items", "--predicate", "commitment")
    assert retold.json("items", "update", promise["item_id"], "--status", "done")["status"] == "done"
    assert "slides" not in retold.values("SELECT text FROM summaries WHERE kind = 'entity'")[0]
    (ontology := tmp_path / "ontology.toml").write_text('[predicates.plan]\nrule = "one"\n')
    run = retold.json("reprocess", "--ontology", ontology)["run"]
    lost = [(side["type"], side["topic"], side["value"]) for side in retold.json("diff", run)["lost"]]
    assert ("item", "plan", lines[1]) in lost or ("item", "plan", lines[1][:-1]) in lost
    retold.json("promote", run)
    assert retold.values("SELECT status FROM items WHERE predicate = 'commitment'") == ["done"]
    assert retold.run("verify").code == 0
