"""A correction changes what was named, as it says, or is refused."""

import pytest

from tests.events import chat, fact, post


class InSpace:
    def __init__(self, product, space):
        self.product, self.space = product, space

    def json(self, *arguments):
        return self.product.json(*arguments, "--space", self.space)

    def refusal(self, *arguments):
        outcome = self.product.run(*arguments, "--space", self.space)
        assert outcome.code == 1, outcome.out
        return outcome.err

    def ingest(self, *events):
        self.json("ingest", self.product.write(events))

    def values(self, columns, view, where="true", *parameters):
        return self.product.values(
            f"SELECT {columns} FROM {view} WHERE space = %s AND {where}", self.space, *parameters
        )

    def fact_id(self, value):
        return self.values("fact_id", "fact_history", "value = %s", value)[0]

    def periods(self, predicate):
        return self.values(
            "value, valid_from::date::text, valid_until::date::text", "fact_history", "predicate = %s", predicate
        )


@pytest.fixture(scope="module")
def product(postgres, tmp_path_factory):
    made = postgres.product(tmp_path_factory.mktemp("corrections"))
    yield made
    assert made.json("verify")["ok"]
    made.close()
    postgres.drop(made)


@pytest.fixture
def memory(product, space):
    return InSpace(product, space)


def test_unmerge_parts_the_one_named_and_lists_them_if_none_is(memory):
    memory.ingest(post(1, "Ann Lee", "My friend Tom Ray lives in Oslo"))
    memory.ingest(*chat("Tom Ray: Hello", "Tim Rey: I work at Norvik", "Tam Roy: I speak Polish", start=2))
    for name in ("Tim Rey", "Tam Roy"):
        memory.json("merge", name, "Tom Ray")
    listed = memory.refusal("unmerge", "Tom Ray")
    assert "Tim Rey" in listed and "Tam Roy" in listed
    memory.json("unmerge", "Tim Rey")
    assert memory.values("entity_name, value", "current_facts") == [
        ("Tim Rey", "Norvik"),
        ("Tom Ray", "Oslo"),
        ("Tom Ray", "Polish"),
    ]


def test_an_end_falls_within_the_fact_or_is_refused(memory):
    memory.ingest(fact(1, "Ann", "company", "Norvik", "2024-07-01", valid_from="2024-06"))
    job = memory.fact_id("Norvik")
    assert "cannot end in 2024-05" in memory.refusal("review", "end", job, "--on", "2024-05")
    assert memory.periods("company") == [("Norvik", "2024-06-01", None)]
    memory.json("review", "end", job, "--on", "2024")
    assert memory.values("value", "current_facts") == []
    [(row_id, is_forward, year)] = memory.values(
        "fact_id, valid_from < valid_until, extract(year FROM valid_until)", "fact_history"
    )
    assert (row_id, is_forward, year) == (job, True, 2024)
    memory.ingest(fact(2, "Bob", "company", "Quill", "2025-07-01", valid_from="2024-12", valid_until="2024"))
    assert memory.values("value", "facts_as_of('2024-06-15', now())") == ["Norvik"]
    assert memory.values("value", "facts_as_of('2024-12-15', now())") == ["Quill"]


def test_one_fact_is_replaced_in_place_and_a_reprocess_leaves_it_so(memory):
    memory.ingest(
        post(1, "Ann Lee", "I live in Oslo", "2020-01-01"),
        post(2, "Ann Lee", "I moved to Riga", "2023-01-01"),
        *(fact(n, "", "phone", f"+4791234{n}00", entity="Ann Lee") for n in (1, 2)),
    )
    past, phone = memory.fact_id("Oslo"), memory.fact_id("+4791234100")
    memory.json("review", "replace", past, "--value", "Bergen", "--from", "2018")
    memory.json("review", "replace", phone, "--value", "+4791234300")
    assert "holds in that time" in memory.refusal("review", "replace", past, "--until", "2025")
    memory.json("promote", memory.json("reprocess")["run"])
    assert memory.periods("city") == [("Bergen", "2018-01-01", "2023-01-01"), ("Riga", "2023-01-01", None)]
    assert memory.values("value", "fact_history", "predicate = 'phone'") == ["+4791234200", "+4791234300"]
    assert (memory.fact_id("Bergen"), memory.fact_id("+4791234300")) == (past, phone)


@pytest.mark.parametrize("dates", [["--from", "2024"], ["--until", "2019"], ["--from", "2022", "--until", "2021"]])
def test_a_replacement_that_would_end_before_it_begins_is_refused(memory, dates):
    memory.ingest(post(1, "Ann", "I live in Oslo", "2020-01-01"), post(2, "Ann", "I moved to Riga", "2023-01-01"))
    assert dates[-1] in memory.refusal("review", "replace", memory.fact_id("Oslo"), *dates)
    assert memory.periods("city") == [("Oslo", "2020-01-01", "2023-01-01"), ("Riga", "2023-01-01", None)]


def test_ending_a_marriage_ends_the_married_that_came_from_it(memory):
    memory.ingest(post(1, "Ann Lee", "I married Tom Ray in 2019"))
    status = "value", "current_facts", "predicate = 'marital_status'"
    assert "married" in memory.values(*status)
    [marriage] = memory.values("relation_id", "entity_relations", "relation_type = 'marriage'")
    memory.json("review", "end", marriage, "--on", "2025-03")
    assert memory.values(*status) == []
    assert {until for _, _, until in memory.periods("marital_status")} == {"2025-03-01"}


def test_a_day_is_the_speakers_day(memory):
    memory.ingest(
        post(1, "Ann Lee", "I live in Denver", "2024-01-01T09:00:00-07:00"),
        post(2, "Ann Lee", "I live in Seattle now", "2024-06-10T18:30:00-07:00"),
        post(3, "Bob Ray", "I live in Osaka", "2024-06-11T06:00:00+09:00"),
    )
    assert memory.json("show", "Ann Lee")["facts"][0]["valid_from"] == "2024-06-10"
    days = [("Ann Lee", "2024-06-09"), ("Ann Lee", "2024-06-10"), ("Bob Ray", "2024-06-10"), ("Bob Ray", "2024-06-11")]
    cities = [[one["value"] for one in memory.json("show", name, "--as-of", day)["facts"]] for name, day in days]
    assert cities == [["Denver"], ["Seattle"], [], ["Osaka"]]
