"""The docs' examples run."""

import re
from pathlib import Path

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


def test_every_link_within_the_project_leads_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
