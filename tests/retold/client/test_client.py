"""One Python interface: embedded, on Kafka, and against a server."""

import asyncio
import subprocess
import sys
from datetime import UTC, date, datetime

import pytest

import retold as package
from infra.kafka.ports import free_port
from retold import AsyncRetold, Producer, Retold
from retold.schemas.errors import Ambiguous, InvalidInput, Misconfigured, NotFound, TooLarge, Unavailable
from retold.settings import Settings
from tests.events import fact, post
from tests.product import eventually


@pytest.fixture(params=["embedded", "kafka", "url"])
def opening(request, new_product, space):
    """The arguments that open a memory."""
    if request.param == "url":
        return {"url": request.getfixturevalue("served").url, "space": space}
    return {"settings": new_product(request.param).system.settings, "space": space}


def test_the_same_calls_give_the_same_results_and_errors_everywhere(opening):
    with Retold(**opening) as memory:
        added = memory.add_message("I live in Riga", sender="Ivan", sent_at=datetime(2024, 5, 1, tzinfo=UTC))
        stated = fact(1, "..", "city", "Graz") | {"stated_at": datetime(2024, 1, 1, tzinfo=UTC)}
        twins = [post(n, {"id": f"tg:{n}", "name": "Anna"}, "hello") for n in (1, 2)]
        published = memory.publish([stated, *twins, {"id": 3}], wait=True)

        assert [event.value for event in added.facts] == ["Riga"]
        assert (published.accepted, published.rejected) == (3, 1)
        assert memory.profile("Ivan").facts[0].quotes[0].text == "I live in Riga"
        assert memory.profile("Ivan", as_of=date(2024, 4, 30)).facts == ()
        assert memory.profile("crm:..").facts[0].value == "Graz"
        assert memory.recall("Riga", chats=["default"]).messages[0].id == added.id
        assert memory.list_entities(limit=2).next_cursor
        assert memory.in_space("elsewhere").recall("Riga").messages == []
        memory.set_fact("Ivan", "city", "Porto", valid_from=date(2024, 6, 1))
        assert memory.profile("Ivan").facts[0].valid_from == "2024-06-01"
        with pytest.raises(NotFound, match="Nobody"):
            memory.profile("Nobody")
        with pytest.raises(Ambiguous):
            memory.profile("Anna")
        with pytest.raises(InvalidInput, match="k: input should be greater"):
            memory.recall("Riga", 0)


def test_the_async_client_serves_many_calls_at_once(served, space):
    async def main(memory):
        async with memory:
            names = [f"Ann {letter * 4}".title() for letter in "bcdf"]
            await asyncio.gather(*(memory.add_message("I live in Riga", sender=name) for name in names))
            return [entity.city for entity in (await memory.list_entities(kind="person")).items]

    assert asyncio.run(main(AsyncRetold(served.url, space=space))) == ["Riga"] * 4
    assert asyncio.run(main(AsyncRetold(settings=served.product.system.settings, space=f"{space}2"))) == ["Riga"] * 4


@pytest.mark.parametrize("name", ["user/42", "a%2Fb/", "two\nlines", "Иван/brief"])
def test_a_name_in_a_path_may_hold_any_character(served, space, name):
    with Retold(served.url, space=space) as memory:
        stored = memory.store_memory("Tea at five", context_id=name)
        assert memory.focus_memory(name, stored.id).context_id == name
        assert memory.get_working_memory(name).focus_id == stored.id
        with pytest.raises(NotFound, match="nobody"):
            memory.profile(name)


def test_a_wrong_address_a_broken_key_and_an_overlong_url_are_explained(served):
    with pytest.raises(Misconfigured, match="a character that no key has"):
        Retold(served.url, key="retold_a\nb")
    with pytest.raises(TooLarge, match="64 KiB"), Retold(served.url) as memory:
        memory.recall("語" * 9000)
    with pytest.raises(Misconfigured, match="not a server's URL"):
        Retold("localhost")
    with pytest.raises(Unavailable, match="cannot reach"):
        Retold(f"http://127.0.0.1:{free_port()}").status()


def test_a_producer_sends_nothing_if_an_event_is_bad_and_all_of_a_long_list(served, space):
    with Producer(served.url, space=space) as producer:
        with pytest.raises(InvalidInput, match=r"events\[1\]: .*sent_at is missing"):
            producer.publish([post(1, "Ann", "hello"), {"chat": "chat", "id": "2", "sender": "Ann", "text": "x"}])
        assert served.get("/v1/status", space=space)["messages"] == 0
        producer.publish([post(n, "Ann", "") for n in range(1001)])
    assert served.get("/v1/status", space=space)["messages"] == 1001


@pytest.mark.long
def test_on_kafka_a_producer_needs_no_database(new_product):
    product = new_product("kafka")
    assert product.system.store
    only_kafka = {name: value for name, value in product.environment.items() if name != "RETOLD_DATABASE_URL"}
    with Producer(settings=Settings.load(only_kafka)) as producer:
        producer.publish([post(1, "Ann Lee", "I live in Riga")])
    assert not (product.folder / "home").exists()
    product.spawn("worker")
    eventually(lambda: product.facts() == [("Ann Lee", "city", "Riga")])


def test_a_producer_loads_nothing_heavy():
    program = "import sys; from retold import Producer; Producer('http://localhost'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert {"psycopg", "sqlalchemy", "numpy", "anthropic", "fastapi", "faust"}.isdisjoint(loaded)


def test_the_public_names_are_these():
    names = ["AsyncRetold", "Event", "Producer", "Projection", "Retold", "RetoldError"]
    assert [getattr(package, name).__name__ for name in package.__all__] == names


def test_any_operation_runs_from_the_command_line(retold):
    added = retold.json("call", "add-message", "I live in Riga", "Ivan", "--chat", "7", "--id", "1")
    assert (added["chat"], added["facts"][0]["value"]) == ("7", "Riga")
    assert retold.json("call", "publish", "--events", '{"id": 1}')["rejected"] == 1
    assert "value: Riga" in retold.run("call", "timeline", "Ivan", "--limit", "1").out
    assert "--yes" in retold.run("call", "erase", "--all").err
    assert retold.json("call", "erase", "--all", "--yes")["messages"] == 1
    wrong = retold.run("call", "recall", "Riga", "--k", "0")
    assert (wrong.code, "k: input should be" in wrong.err) == (2, True)
