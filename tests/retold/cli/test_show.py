"""The commands that read the memory."""

import pytest

from tests.events import chat, delete, fact, post


def values(profile, part="facts"):
    return [fact["value"] for fact in profile[part]]


def test_the_demo_shows_facts_history_family_and_work_with_quotes(on_either_log):
    done = on_either_log.run("demo")
    assert done.code == 0
    for shown in ("Norvik", "History", "Halden Systems", "Masha (wife)", "Elin Berg (manager)", "“I live in Riga”"):
        assert shown in done.out
    assert on_either_log.run("demo").out == done.out


def test_the_demo_suggests_commands_that_the_shell_can_find(retold, monkeypatch, tmp_path):
    program = tmp_path / "my venv" / "retold"
    program.parent.mkdir()
    program.touch(0o755)
    monkeypatch.setattr("sys.argv", [str(program), "demo"])
    assert f"Next:  '{program}' show Masha" in retold.run("demo").err
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    assert "Next:  retold show Masha" in retold.run("demo").err


def test_a_greeting_from_a_wife_says_nothing_of_her_husband_and_her_new_job_closes_the_old(retold):
    retold.ingest(post(1, "Иван", "Моя жена Маша работает в Альфе", "2022-01-01"))
    retold.ingest(post(2, "Иван", "Маша (жена) передаёт привет", "2023-01-01", chat="other"))
    retold.ingest(post(3, "Иван", "Маша уже в Сбере", "2024-01-01", chat="third"))
    assert (
        retold.values("SELECT value FROM fact_history WHERE entity_name = 'Иван' AND predicate <> 'marital_status'")
        == []
    )
    masha = retold.json("show", "Маша")
    assert (values(masha), values(masha, "history")) == (["Сбер"], ["Альфа"])


def test_a_profile_can_be_seen_as_of_a_day_and_as_known_at_a_time(retold):
    retold.ingest(post(1, "Ann", "I live in Oslo", "2020-01-01"))
    [before] = retold.values("SELECT now()")
    retold.ingest(
        post(2, "Ann", "I live in Riga", "2022-01-01"), post(3, "Ann", "My wife Ida is a nurse", "2022-01-02")
    )
    assert values(retold.json("show", "Ann")) == ["Riga"]
    for flags in (("--as-of", "2020-01-01"), ("--known-at", before.isoformat())):
        then = retold.json("show", "Ann", *flags)
        assert (values(then), then["relations"]) == (["Oslo"], [])
        assert "\nFacts at that time\n" in retold.run("show", "Ann", *flags).out
    assert "\nCurrent facts\n" in retold.run("show", "Ann").out
    as_of = "SELECT value FROM facts_as_of(%s, %s) WHERE predicate = 'city'"
    assert retold.values(as_of, "2023-01-01", before) == retold.values(as_of, "2021-01-01", "infinity") == ["Oslo"]


def test_a_deleted_messages_fact_leaves_history_and_its_versions_remember_it(retold):
    retold.ingest(*chat("Ann: I live in Oslo"))
    retold.ingest(delete(1))
    assert retold.facts("fact_history") == []
    assert retold.values("SELECT value, known_until > known_from FROM fact_versions") == [("Oslo", True)]
    assert retold.values("SELECT kind FROM fact_decisions") == ["CREATE", "RETRACT"]


def test_a_name_a_nickname_a_handle_or_an_id_finds_a_person_and_an_ambiguous_name_lists_them(retold):
    robert = {"id": "tg:1", "name": "Robert Hale", "handle": "rh"}
    retold.ingest(post(1, robert, "hi"), post(2, "Anna Keller", "hi"), post(3, "Anna Roos", "hi"))
    entity_id = retold.json("show", "robert hale")["entity_id"]
    assert {retold.json("show", name)["entity_id"] for name in ("Bob", "@rh", "tg:1", entity_id)} == {entity_id}
    unclear, unknown = retold.run("show", "Anna"), retold.run("show", "Zed")
    assert (unclear.code, unknown.code) == (1, 1)
    assert "Anna Keller" in unclear.err
    assert "Anna Roos" in unclear.err


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM retold_state.facts",
        "COMMIT; DELETE FROM retold_state.facts",
        "SET TRANSACTION READ WRITE",
        "SELECT * FROM nowhere",
    ],
)
def test_sql_cannot_write_and_its_errors_are_one_line(retold, statement):
    retold.ingest(fact(1, "Ann", "city", "Oslo"))
    done = retold.run("sql", statement)
    assert (done.code, done.err.count("\n"), len(retold.facts())) == (1, 1, 1)


def test_sql_gives_any_value_as_json(retold):
    query = "SELECT 1.5 n, 'a%b' t, '\\x00'::bytea AS b, interval '1 month' AS i, 'infinity'::timestamptz AS f, 1 AS t"
    assert retold.json("sql", query) == [{"n": 1.5, "t": "a%b", "b": "\\x00", "i": "1 mon", "f": "infinity", "t_2": 1}]


def test_peoples_text_cannot_drive_the_terminal(retold):
    name = "Eve\x1b]0;x\x07[bold]\u202e"
    retold.ingest(fact(1, name, "likes", "\x1b[2Jtea\x9b"))
    for arguments in (("show", f"crm:{name}"), ("sql", "TABLE current_facts"), ("show", f"crm:{name}", "--json")):
        out = retold.run(*arguments).out
        assert "[bold]" in out
        assert not set(out) & set("\x1b\x07\x9b\u202e")


@pytest.mark.parametrize(
    ("arguments", "settings", "code", "cause"),
    [
        (("ingest", "absent.jsonl"), {}, 1, "absent.jsonl"),
        (("ingest", "-", "--tz", "Mars/Base"), {}, 2, "not a time zone"),
        (("context", "Ann", "--max-tokens", "49"), {}, 2, "50<=x<=100000"),
        (("show", "Ann", "--as-of", "soon"), {}, 2, "not a date"),
        (("status",), {"RETOLD_EXTRACTOR": "gpt"}, 1, "RETOLD_EXTRACTOR"),
        (("status",), {"RETOLD_PRICES": "cheap"}, 1, "RETOLD_PRICES"),
        (("status",), {"RETOLD_DATABASE_URL": "mysql"}, 1, "RETOLD_DATABASE_URL"),
    ],
)
def test_a_mistake_is_named(retold, arguments, settings, code, cause):
    retold.environment |= settings
    done = retold.run(*arguments)
    assert (done.code, done.out) == (code, "")
    assert cause in done.err


def test_settings_come_from_a_dotenv_file_and_a_variable_wins(retold):
    (retold.folder / ".env").write_text("RETOLD_TOPIC_PREFIX=filed\n")
    assert retold.json("topics")["topics"][0]["name"] == "filed.inbox"
    retold.environment["RETOLD_TOPIC_PREFIX"] = "set"
    assert retold.json("topics")["topics"][0]["name"] == "set.inbox"
