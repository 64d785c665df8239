"""The docs' examples run."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text("utf-8"), re.M | re.S)
    assert found
    return found


def test_the_example_events_give_their_facts(retold):
    assert retold.run("ingest", "-", stdin=blocks("events.md", "json")[0].encode()).code == 0
    assert {("Ivan Petrov", "city", "Riga"), ("Masha", "company", "Lumora")} <= set(retold.facts())


def test_the_example_queries_find_rows_in_the_demo(retold):
    retold.json("demo")
    for query in blocks("views.md", "sql"):
        assert retold.json("sql", query), query


def test_the_example_ontology_is_accepted(retold):
    (retold.folder / "own.toml").write_text(blocks("ontology.md", "toml")[0])
    assert "car" in retold.json("ontology", "set", "own.toml")["predicates"]


@pytest.mark.parametrize("page", ["../README.md", "python.md"])
def test_the_first_python_example_prints_what_it_stored(retold, page):
    command, environment = [sys.executable, "-c", blocks(page, "python")[0]], os.environ | retold.environment
    done = subprocess.run(command, env=environment, cwd=retold.folder, capture_output=True, text=True, check=True)
    assert "peanuts" in done.stdout


def test_the_example_requests_succeed(served, space):
    for line in blocks("http.md", "sh")[0].split("curl ")[1:]:
        url, *flags = shlex.split(line)
        path = httpx2.URL(url.removeprefix("localhost:8765")).copy_add_param("space", space)
        response = served.http.request("POST" if flags else "GET", path, content=flags[1] if flags else None)
        assert response.status_code == 200 and ("Lisbon" in response.text or response.json()["accepted"] == 1), line


def test_every_link_within_the_project_leads_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
