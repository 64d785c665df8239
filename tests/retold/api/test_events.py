"""Events go in over HTTP, and each tells what became of it."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.events import chat, delete, fact, post
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import Answer, Failure
from tests.product import eventually
from tests.served import Served


def receipt(server, space, id_):
    return server.get("/v1/messages/receipt", space=space, chat="chat", id=id_)


def test_each_event_gets_its_own_result_and_a_bad_one_spoils_no_other(served, space):
    good = post(1, "Ann Lee", "I live in Riga")
    body = json.dumps(
        [good, {"chat": "chat", "id": "2"}, good, 7, post(3, "Ann Lee", "x", metadata={"n": float("nan")})]
    )
    done = served.http.post("/v1/events", content=body, params={"space": space, "wait": True}).json()

    assert [result["status"] for result in done["results"]] == [
        "accepted",
        "rejected",
        "duplicate",
        "rejected",
        "rejected",
    ]
    assert "sent_at is missing" in done["results"][1]["reason"]
    assert done["projected"]
    assert [fact["value"] for fact in served.get("/v1/entities/Ann", space=space)["facts"]] == ["Riga"]
    assert len(served.get("/v1/dead-letters", space=space)["items"]) == 3


def test_a_receipt_tells_what_was_assumed_in_reading_the_message(served, space):
    added = served.post("/v1/messages", {"text": "Hi", "sender": "Ann", "sent_at": "2025-03-04T10:00"}, space=space)
    assert "UTC" in added["warnings"][0]


def test_nul_and_lone_surrogates_are_mended_and_large_integer_ids_kept(served, space):
    served.http.post(
        "/v1/events", content=json.dumps([post(1, "Ann", "a\0b\ud800c") | {"id": 2**70}]), params={"space": space}
    )
    [stored] = served.get("/v1/messages", space=space, chat="chat")["items"]
    assert (stored["id"], stored["text"]) == (str(2**70), "a\ufffdb\ufffdc")


def test_a_receipt_tells_facts_none_failed_and_deleted(served, space):
    events = [*chat("Ann Lee: I work at Norvik", "Ann Lee: haha", "Ann Lee: I live in Oslo"), delete(3)]
    served.post("/v1/events", [*events, {"chat": "chat", "id": "4", "text": "no sender"}], space=space, wait=True)

    found = receipt(served, space, 1)
    assert (found["status"], [fact["value"] for fact in found["facts"]]) == ("facts", ["Norvik"])
    assert [receipt(served, space, n)["status"] for n in (2, 3, 4)] == ["none", "deleted", "failed"]
    assert "sender is missing" in receipt(served, space, 4)["reason"]
    assert served.http.get("/v1/messages/receipt", params={"space": space, "chat": "chat", "id": 5}).status_code == 404


def test_a_caller_who_waits_gets_the_facts_though_late_messages_have_it_read_again(served, space):
    def add(number):
        said = {"text": f"My email is p{number}@example.org", "sender": f"user{number}"}
        return served.post("/v1/messages", said | {"sent_at": f"2025-03-04T10:{59 - number}:00Z"}, space=space)

    with ThreadPoolExecutor(8) as callers:
        assert {added["status"] for added in callers.map(add, range(32))} == {"facts"}


def test_a_message_is_pending_while_the_model_is_away_and_failed_once_it_refuses(new_product):
    steps = [Failure(529, retry_after=0.1)]
    with FakeAnthropic(respond=lambda asked: steps[0]) as model:
        product = new_product(RETOLD_EXTRACTOR="claude", RETOLD_WINDOW_WAIT="0", RETOLD_PATIENCE="0.5")
        product.use_model(model)
        with Served(product) as server:
            done = server.post("/v1/events", chat("Ann Lee: I live in Riga"), wait=True)
            assert (done["accepted"], done["projected"]) == (1, False)
            assert receipt(server, "default", 1)["status"] == "pending"
            steps[0] = Answer(stop="refusal")
            failed = eventually(lambda: (found := receipt(server, "default", 1))["status"] != "pending" and found)
    assert failed["status"] == "failed"
    assert "refus" in failed["reason"]


def test_on_kafka_a_server_without_workers_still_lets_a_caller_read_its_write(new_product):
    with Served(new_product("kafka")) as server:
        done = server.post("/v1/events", [*chat("Ann Lee: I live in Riga"), fact(1, "Bo", "city", "Graz")], wait=True)
        assert done["projected"]
        assert server.product.facts() == [("Ann Lee", "city", "Riga"), ("Bo", "city", "Graz")]
        assert server.get("/readyz") == {"status": "ready"}


def test_an_upload_reports_progress_and_ends_with_its_summary(new_product):
    export = "13/01/2024, 10:00 - Ann Lee: I live in Riga\n13/01/2024, 10:01 - Bo: <Media omitted>\n"
    asked = {"filename": "../WhatsApp Chat with Bo.txt", "tz": "Europe/Riga"}
    steps, lines = [Failure(529, retry_after=0.1)], []
    with FakeAnthropic(respond=lambda asked: steps[0]) as model:  # it holds the import up until progress is seen
        product = new_product(RETOLD_EXTRACTOR="claude", RETOLD_WINDOW_WAIT="0")
        product.use_model(model)
        with Served(product) as server, server.http.stream("POST", "/v1/imports", content=export, params=asked) as sent:
            for line in map(json.loads, sent.iter_lines()):
                lines.append(line)
                if line == {"stage": "extraction", "left": 1}:
                    steps[0] = Answer(text="Done")
            [message] = server.get("/v1/messages", chat=server.get("/v1/chats")["items"][0]["chat"])["items"]

    *progress, last = lines
    assert {"stage": "extraction", "left": 1} in progress
    assert all(line.keys() == {"stage", "left"} for line in progress)
    assert (last["done"]["accepted"], last["done"]["waiting"]) == (1, 0)
    assert message["sent_at"] == "2024-01-13T10:00:00+02:00"


def test_an_upload_is_advised_of_the_parameter_that_mends_it_and_not_of_a_flag(served, space):
    export = "13/01/2024, 10:00 - Ann Lee: Hello\n"
    last = served.http.post("/v1/imports", content=export, params={"space": space, "format": "telegram"}).text
    assert json.loads(last.splitlines()[-1])["done"]["failures"][0].endswith("leave out format")


def test_an_upload_can_be_named_the_newest_export(served, space):
    def upload(text, **more):
        export, asked = f"24/03/25, 10:01 - Ann: {text} <This message was edited>\n", {"space": space, "chat_id": "c"}
        last = served.http.post("/v1/imports", content=export, params=asked | more).text.splitlines()[-1]
        return json.loads(last)["done"]

    upload("Riga")
    assert upload("Rome")["warnings"][0].endswith("give newest")
    assert upload("Rome", newest=True)["accepted"] == 1


def test_an_upload_of_something_else_says_what_is_wrong(served, space):
    last = served.http.post("/v1/imports", content=b"<html></html>", params={"space": space}).text.splitlines()[-1]
    assert "HTML" in json.loads(last)["done"]["failures"][0]
