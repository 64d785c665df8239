"""An analyst's login is confined by the database itself."""

import socket
from contextlib import closing
from zlib import crc32

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from retold.projections.db.database import Lock
from retold.projections.registry import VIEW_NAMES
from tests.events import chat
from tests.product import Product


@pytest.fixture(scope="module")
def embedded(session_folder):
    product = Product(session_folder / "granting")
    lines = {"ours": "Ann Lee: I work at Norvik, whisperword", "theirs": "Bo Ek: I live in Oslo"}
    product.ingest(*(event for space, line in lines.items() for event in chat(line, space=space)))
    yield product
    product.close()
    product.run("stop")


def connect(login):
    return psycopg.connect(login["url"], autocommit=True)


def spaces_seen(connection):
    sources = (*(f"retold.{view}" for view in VIEW_NAMES), "facts_as_of(now(), now())")
    return {space for source in sources for (space,) in connection.execute(f"SELECT space FROM {source}")}


def test_a_login_reads_its_spaces_alone_also_after_a_rebuild(embedded):
    with connect(embedded.json("grant", "ours_only", "--space", "ours")) as connection:
        assert spaces_seen(connection) == {"ours"}
        embedded.json("rebuild")
        assert spaces_seen(connection) == {"ours"}
        assert connection.execute("SELECT name, company FROM people").fetchall() == [("Ann Lee", "Norvik")]
    assert {row["space"] for row in embedded.json("sql", "TABLE messages")} == {"ours", "theirs"}
    assert embedded.run("verify").code == 0


def test_a_login_can_neither_write_nor_reach_behind_the_views(embedded):
    with connect(embedded.json("grant", "--space", "ours")) as connection:
        connection.execute("SET default_transaction_read_only = off")
        for statement in (
            "TABLE retold_state.messages",
            "TABLE retold_log.events",
            "DELETE FROM retold.entities",
            "CREATE TABLE retold.mine ()",
            "SET ROLE retold",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement)
        heard = []
        connection.add_notice_handler(lambda notice: heard.append(notice.message_primary))
        connection.execute("""CREATE FUNCTION pg_temp.spy(text) RETURNS bool LANGUAGE plpgsql COST 0.0001
                              AS 'BEGIN RAISE NOTICE ''%'', $1; RETURN true; END'""")
        connection.execute("SELECT FROM messages WHERE pg_temp.spy(text)")
        assert set(heard) == {"I work at Norvik, whisperword"}
        assert not connection.execute("SELECT FROM pg_stats WHERE schemaname LIKE 'retold%'").rowcount


def test_a_login_without_text_reads_facts_and_no_word_of_a_message(embedded):
    embedded.json("grant", "quiet", "--space", "ours")
    with connect(embedded.json("grant", "quiet", "--space", "ours", "--no-text")) as connection:
        readable = connection.execute(
            "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'retold'"
        ).fetchall()
        everything = str([connection.execute(f'SELECT "{name}" FROM {view}').fetchall() for view, name in readable])
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("SELECT FROM messages WHERE text LIKE '%whisper%'")
    assert "Norvik" in everything
    assert "whisperword" not in everything and "I work at" not in everything


def test_a_taken_name_or_port_is_refused(embedded):
    assert "did not make" in embedded.run("grant", "retold").err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in embedded.run("grant", "late", "--port", taken.getsockname()[1]).err


def test_revoking_every_login_closes_the_port(embedded):
    login = embedded.json("grant", "leaver")
    with connect(login) as connection:
        embedded.json("grant", "stayer")
        embedded.json("grant", "leaver", "--revoke")
        with pytest.raises(psycopg.Error):
            connection.execute("TABLE retold.messages")
    for listed_login in embedded.json("grant", "--list"):
        embedded.json("grant", listed_login["name"], "--revoke")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((login["host"], login["port"]))
    assert len(embedded.json("sql", "TABLE messages")) == 2


def test_a_login_of_the_embedded_database_cannot_take_advisory_locks(embedded):
    with connect(embedded.json("grant", "locker", "--space", "ours")) as connection:
        for function in ("pg_advisory_lock", "pg_try_advisory_xact_lock_shared"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(f"SELECT {function}({Lock.WRITE_BARRIER:d}, 0)")
        embedded.json("grant", "locker", "--revoke")
        with pytest.raises(psycopg.OperationalError):
            connection.execute("SELECT 1")


@pytest.mark.parametrize(
    ("statement", "command"),
    [
        (f"SELECT pg_advisory_lock({Lock.WRITE_BARRIER:d}, 0)", "ingest"),
        (f"SELECT pg_advisory_lock({Lock.SPACE:d}, n) FROM generate_series(0, 63) n", "ingest"),
        (f"SELECT pg_advisory_lock_shared({Lock.WORKER:d}, {crc32(b'fusion') >> 1})", "ingest"),
        (f"SELECT pg_advisory_lock({Lock.REPLAY:d}, 0)", "rebuild"),
        ("BEGIN; TABLE retold.messages", "rebuild"),
    ],
)
@pytest.mark.long_after(1)
def test_a_login_of_another_postgres_holds_up_nothing_by_its_locks(retold, postgres, space, statement, command):
    url, owner = retold.environment["RETOLD_DATABASE_URL"], f"{space}_owner"
    postgres.lose(retold)
    postgres.execute(f"CREATE ROLE {owner} LOGIN CREATEROLE; ALTER DATABASE {retold.database} OWNER TO {owner}")
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE EXTENSION vector")
    retold.environment["RETOLD_DATABASE_URL"] = make_conninfo(url, user=owner)
    retold.json("grant", space, "--space", "default")
    with closing(psycopg.connect(make_conninfo(url, user=space), autocommit=True)) as analyst:
        analyst.execute(statement)
        arguments = [retold.write(chat("Ann Lee: I live in Oslo"))] if command == "ingest" else []
        process = retold.spawn(command, *arguments)
        assert process.wait(90) == 0, process.log.read_text()
    assert len(retold.facts()) == len(arguments)
    retold.json("grant", space, "--revoke")


def test_a_login_for_all_spaces_reads_later_ones_too_until_it_is_granted_anew(embedded):
    assert embedded.run("grant", "--all-spaces", "--space", "ours").code == 2
    with connect(embedded.json("grant", "everywhere", "--all-spaces", "--no-text")) as connection:
        embedded.ingest(*chat("Cy Fox: I live in Bern", space="later"))
        seen = "SELECT DISTINCT space FROM current_facts ORDER BY 1"
        assert connection.execute(seen).fetchall() == [("later",), ("ours",), ("theirs",)]
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("SELECT text FROM messages")
        embedded.json("grant", "everywhere", "--space", "ours")
        assert connection.execute(seen).fetchall() == [("ours",)]
