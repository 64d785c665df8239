"""A Postgres that someone else runs: its versions, where it keeps pgvector, and a pooler in front of it."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
from psycopg.conninfo import conninfo_to_dict

from infra.kafka import free_port
from infra.kafka.ports import is_free
from retold.projections.db.server_check import version_problem
from tests.events import fact, post
from tests.product import eventually


@pytest.mark.parametrize(
    ("postgres", "pgvector", "named"),
    [(14, "0.8.0", "Postgres 14"), (15, None, "no pgvector"), (18, "0.6.2", "pgvector is 0.6.2")],
)
def test_what_is_too_old_is_named(postgres, pgvector, named):
    assert named in version_problem(postgres, pgvector)


def test_the_oldest_versions_and_later_ones_pass():
    assert [version_problem(15, version) for version in ("0.7.0", "0.10.1", "1.0", "0.8.0.google-3")] == [None] * 4


def test_pgvector_may_be_in_any_schema(retold, postgres):
    postgres.lose(retold)
    retold.sql('CREATE SCHEMA "My extensions"; CREATE EXTENSION vector SCHEMA "My extensions"')
    del retold.environment["RETOLD_EMBEDDINGS"]
    retold.ingest(post(1, "Ann Lee", "Our puppy chewed the sofa"), post(2, "Bob Ray", "The invoice is overdue"))
    retold.json("rebuild")
    assert "puppy" in retold.run("recall", "dog").out


@contextmanager
def pgbouncer(folder, server, pools):
    """Each of `pools` is a database's name, and more of its settings."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    assert program, "PgBouncer is missing: run `make programs`"
    port, to = free_port(), "host={host} port={port} dbname={dbname} user={user}".format(**conninfo_to_dict(server))
    lines = ["[databases]", *(f"{name} = {to} {more}" for name, more in pools.items()), "[pgbouncer]"]
    lines += ["listen_addr = 127.0.0.1", f"listen_port = {port}", "unix_socket_dir =", "auth_type = any"]
    (config := folder / "pgbouncer.ini").write_text("\n".join(lines))
    config.chmod(0o644)
    with subprocess.Popen([program, "--quiet", *["--user=nobody"] * (os.geteuid() == 0), config]) as process:
        try:
            eventually(lambda: process.poll() is not None or not is_free(port))
            yield f"postgresql://retold@127.0.0.1:{port}"
        finally:
            process.kill()


def test_a_transaction_pooler_is_refused_by_name_and_a_session_pooler_works(retold, open_folder):
    refused = {
        "shared": "pool_mode=transaction",
        "one": "pool_mode=transaction pool_size=1",
        "brief": "pool_mode=statement",
    }
    pools = refused | {"whole": "pool_mode=session"}
    with pgbouncer(open_folder, retold.environment["RETOLD_DATABASE_URL"], pools) as address:
        for name in refused:
            retold.environment["RETOLD_DATABASE_URL"] = f"{address}/{name}"
            outcome = retold.run("status")
            assert (outcome.code, outcome.err.count("\n")) == (1, 1) and "transaction pooler" in outcome.err
        retold.environment["RETOLD_DATABASE_URL"] = f"{address}/whole"
        retold.ingest(fact(1, "Ann Lee", "city", "Oslo"))
        assert retold.facts() == [("Ann Lee", "city", "Oslo")]


_WITHOUT_UNIX = """
import builtins, sys

def refusing(name, globals=None, *rest, real=builtins.__import__, **named):
    ours = (globals or {}).get("__name__", "").startswith("retold")
    if ours and name in ("pwd", "grp", "fcntl", "resource", "termios"):
        raise ModuleNotFoundError(name)
    return real(name, globals, *rest, **named)

builtins.__import__ = refusing
import retold.api.server, retold.mcp.stdio
from retold.cli.main import run
sys.exit(run(sys.argv[1:]))
"""


def test_with_an_outside_database_no_module_of_unix_is_needed(retold):
    command = [sys.executable, "-c", _WITHOUT_UNIX, "ingest", retold.write([fact(1, "Ann Lee", "city", "Oslo")])]
    done = subprocess.run(command, env=os.environ | retold.environment, capture_output=True, text=True)
    assert (done.returncode, retold.facts()) == (0, [("Ann Lee", "city", "Oslo")]), done.stderr
