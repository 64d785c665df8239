"""The docs' examples run."""

import json
import os
import re
import shlex
import subprocess
import sys

import httpx2
import pytest

from retold.adapters.tool_servers.listing import listed_servers
from retold.settings import Settings
from tests.e2e.docs.pages import PAGES, ROOT, blocks, fenced
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.connections import model_of
from tests.fakes.script import Failure, one_fact_each
from tests.product import eventually
from tests.retold.mcp.clients import over_http


@pytest.fixture
def printed_by(capsys, monkeypatch, tmp_path):
    """Runs an example in this process, which saves a second of imports."""

    def run(source, **environment):
        monkeypatch.chdir(tmp_path)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        exec(source, {})
        return capsys.readouterr().out

    return run


def test_the_example_events_give_their_facts(retold):
    assert retold.run("ingest", "-", stdin=blocks("events.md", "json")[0].encode()).code == 0
    assert {("Ivan Petrov", "city", "Riga"), ("Masha", "company", "Lumora")} <= set(retold.facts())


def assert_the_readme_s_results(retold):
    for query in blocks("README.md", "sql"):
        assert [" | ".join(row.values()) for row in retold.json("sql", query)] == re.findall("^-- (.*)", query, re.M)


def test_the_readme_s_events_give_its_results_also_after_a_replay(retold):
    assert retold.run("ingest", "-", stdin=blocks("README.md", "json")[0].encode()).code == 0
    retold.json("rebuild")
    assert_the_readme_s_results(retold)


def test_the_example_queries_and_commands_find_something_in_the_demo(retold):
    retold.json("demo")
    assert_the_readme_s_results(retold)
    for query in (query for page in ("views.md", "items.md") for query in blocks(page, "sql")):
        assert retold.json("sql", query), query
    for line in re.findall("^retold ((?:show|items|recall|sql) .*)", blocks("README.md", "sh")[1], re.M):
        assert "Ivan Petrov" in retold.run(*shlex.split(line)).out, line


@pytest.mark.parametrize("page", ["ontology.md", "local-extractor.md"])
def test_the_example_ontology_is_accepted(retold, page):
    (retold.folder / "own.toml").write_text(blocks(page, "toml")[0], "utf-8")
    assert "car" in retold.json("ontology", "set", "own.toml")["predicates"]


@pytest.mark.parametrize("page", ["README.md", "python.md", "assistants.md"])
@pytest.mark.long_after(1)
def test_the_first_python_example_prints_what_it_stored_and_can_be_run_again(retold, page):
    command, environment = [sys.executable, "-c", blocks(page, "python")[0] * 2], os.environ | retold.environment
    done = subprocess.run(command, env=environment, cwd=retold.folder, capture_output=True, text=True, check=True)
    assert "peanuts" in done.stdout


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("work-memory.md", "Imports need an index on orders.customer\n"),
        ("thinking.md", "branch tax, from 1"),
        ("notebooks.md", "90\n"),
    ],
)
def test_an_example_for_agents_prints_its_result(retold, printed_by, page, expected):
    assert expected in printed_by(blocks(page, "python")[0], **retold.environment, RETOLD_NOTEBOOK_RUN="on")


@pytest.mark.long
def test_the_example_producer_gives_a_worker_its_fact(new_product, printed_by):
    product = new_product("kafka")
    product.ingest()  # makes the topics
    servers, prefix = (product.environment[f"RETOLD_{name}"] for name in ("KAFKA", "TOPIC_PREFIX"))
    source = blocks("events.md", "python")[0]
    printed_by(source.replace("127.0.0.1:9092", servers).replace("retold.inbox", f"{prefix}.inbox"))
    product.spawn("worker")
    eventually(lambda: product.facts() == [("Ann", "city", "Riga")])


def test_the_example_importer_prints_an_exports_events(printed_by, tmp_path):
    message = {"id": 1, "type": "message", "date": "2025-03-04T10:15:00", "date_unixtime": "1741072500"}
    said = {"from": "Ivan Petrov", "from_id": "user501", "text": "I live in Riga"}
    export = {"name": "Masha", "type": "personal_chat", "id": 7, "messages": [message | said]}
    (tmp_path / "result.json").write_text(json.dumps(export))
    assert "I live in Riga" in printed_by(blocks("importing.md", "python")[0])


def test_the_example_viewer_gets_a_snapshot(served, printed_by):
    source = blocks("observatory.md", "python")[0].replace("127.0.0.1:8765", served.url.removeprefix("http://"))
    assert printed_by(source + "        break\n", no_proxy="127.0.0.1") == "snapshot\n"


def test_the_example_calls_of_the_gateway_succeed(served, space):
    with over_http(served, space=space) as talk:
        session = {"session_id": talk.primed()}
        for call in map(json.loads, blocks("mcp.md", "json")[-1].splitlines()):
            assert talk.ok("gateway", **(call | session if "session_id" in call else call))


def test_the_example_list_of_tool_servers_is_accepted(tmp_path):
    (path := tmp_path / "servers.json").write_text(blocks("chat.md", "json")[0])
    assert list(listed_servers(Settings.load({"RETOLD_MCP_SERVERS": str(path), "WIKI_TOKEN": "t"}))) == [
        "literature",
        "wiki",
    ]


def test_the_example_of_a_fake_model_starts_one(capsys):
    names = {definition.__name__: definition for definition in (FakeAnthropic, Failure, one_fact_each, model_of)}
    exec(blocks("hosted-models.md", "python")[0], names)
    assert capsys.readouterr().out == "0 0\n"


def test_every_json_example_is_json():
    for page, text in PAGES.items():
        for block in fenced(text, "json"):
            values = re.split(r"\n(?=\{)", block)
            assert all(isinstance(json.loads(value), dict) for value in values), page


def test_the_example_requests_succeed(served, space):
    for line in blocks("http.md", "sh")[0].split("curl ")[1:]:
        url, *flags = shlex.split(line)
        path = httpx2.URL(url.removeprefix("localhost:8765")).copy_add_param("space", space)
        response = served.http.request("POST" if flags else "GET", path, content=flags[1] if flags else None)
        assert response.status_code == 200 and ("Lisbon" in response.text or response.json()["accepted"] == 1), line


def test_every_link_within_the_project_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")):
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
            path = page.parent / target if target else page
            assert path.exists() and (not anchor or anchor in anchors(path)), f"{page.name}: {target}#{anchor}"


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
