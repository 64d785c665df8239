"""The programs in `examples/` run."""

import json
import os
import subprocess
import sys

import pytest

from tests.e2e.docs.pages import ROOT
from tests.events import chat
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import Answer

EXAMPLES = ROOT / "examples"


def start(product, name, *arguments, **environment):
    command, environment = [sys.executable, EXAMPLES / name, *arguments], os.environ | product.environment | environment
    return subprocess.Popen(command, env=environment, cwd=product.folder, stdout=subprocess.PIPE, text=True)


def output(*arguments, **environment):
    with start(*arguments, **environment) as process:
        printed = process.stdout.read()
    assert process.returncode == 0
    return printed


@pytest.mark.long
def test_four_lines_give_a_first_result(retold):
    assert "('allergy', 'peanuts')" in output(retold, "first_result.py")


def test_the_producer_publishes_once_however_often_it_runs(retold):
    output(retold, "producer.py")
    output(retold, "producer.py")
    retold.ingest()
    assert retold.facts() == [("Lena Voss", "city", "Graz"), ("Omar Said", "company", "Lumora")]


def test_the_assistant_answers_with_the_memory_in_its_prompt(retold):
    retold.ingest(*chat("Ivan: I'm allergic to peanuts"))
    with FakeAnthropic(respond=lambda asked: Answer(text="Apples" if "peanuts" in asked.system else "Nuts")) as model:
        loopback = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": model.key}
        assert output(retold, "assistant.py", "claude-sonnet-4-6", "Ivan", "Suggest a snack", **loopback) == "Apples\n"
    assert retold.values("SELECT text FROM messages WHERE sender_role = 'assistant'") == ["Apples"]


def test_the_consumer_follows_the_decisions(new_product):
    product = new_product("kafka")
    product.ingest(*chat("Ann Lee: I live in Riga"))
    with start(product, "follow_decisions.py") as process:
        try:
            assert json.loads(process.stdout.readline()) == ["default", "CREATE", "city", "Riga"]
        finally:
            process.kill()


def test_each_query_finds_rows_in_the_demo(retold):
    retold.json("demo")
    *queries, _ = (EXAMPLES / "queries.sql").read_text().split(";")
    assert [query for query in queries if not retold.json("sql", query)] == []


def test_the_help_desk_finds_its_overdue_promise_and_follows_an_order(retold):
    folder = EXAMPLES / "help_desk"
    retold.json("ontology", "set", folder / "ontology.toml", "--space", "desk")
    retold.json("ingest", folder / "tickets.jsonl", "--space", "desk")
    overdue, orders = (retold.json("sql", query) for query in (folder / "queries.sql").read_text().split(";")[:2])
    assert [(row["customer"], row["promised_by"], row["due"]) for row in overdue] == [
        ("Rosa Lind", "Kim Aho", "2025-03-07")
    ]
    assert [row["status"] for row in orders] == ["open", "reshipped"]
    assert [value for _, _, value in retold.facts()] == ["Pro", "25000.00 EUR"]
