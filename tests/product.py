"""Drives Retold as a user does: through its command line and its views."""

import contextlib
import io
import json
import os
import secrets
import subprocess
import sys
import time
from dataclasses import dataclass
from unittest import mock

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.rows import dict_row

from retold.cli.main import run
from retold.projections.db.embedded import EmbeddedPostgres
from retold.projections.db.migrations import migrate
from retold.projections.registry import VIEW_NAMES
from retold.settings import Settings
from retold.system import System


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def eventually(condition, seconds=90):
    """Waits for a condition. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class Product:
    def __init__(self, folder, **environment):
        folder.mkdir(parents=True, exist_ok=True)
        cache = {"RETOLD_CACHE": str(Settings.load().cache), "RETOLD_EMBEDDINGS": "off", "RETOLD_SUMMARY_WAIT": "3600"}
        self.folder, self.environment = folder, {"RETOLD_HOME": str(folder / "home"), **cache, **environment}
        self.processes = []
        self._system = None

    def use_model(self, server, provider="claude"):
        """Points the provider at a loopback server. It does not choose the extractor."""
        key = "ANTHROPIC_API_KEY" if provider == "claude" else "OPENAI_API_KEY"
        self.environment |= {key: server.key, "RETOLD_MODEL_URL": server.url}

    def run(self, *arguments, stdin=b""):
        """Runs a command in this process, which saves a second of imports."""
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with (
            mock.patch.dict(os.environ, self.environment),
            mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin)))),
            contextlib.chdir(self.folder),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            code = run([str(argument) for argument in arguments])
        return Outcome(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())

    def json(self, *arguments):
        outcome = self.run(*arguments, "--json")
        assert outcome.code == 0, outcome.err + outcome.out
        return outcome.json

    def spawn(self, *arguments, **environment):
        """Runs a command as a process of its own. Its output goes to the file `process.log`."""
        log = self.folder / f"process-{len(self.processes)}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                [sys.executable, "-m", "retold", *map(str, arguments)],
                env=os.environ | self.environment | environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        process.log = log
        self.processes.append(process)
        return process

    def write(self, events, name=None):
        path = self.folder / (name or f"{secrets.token_hex(4)}.jsonl")
        path.write_text("".join(json.dumps(event) + "\n" for event in events))
        return path

    def ingest(self, *events, flags=()):
        return self.json("ingest", self.write(events), *flags)

    @property
    def system(self):
        self._system = self._system or System(Settings.load(self.environment))
        return self._system

    def sql(self, query, *parameters):
        """Rows as dicts, with the views on the search path. It may write."""
        with self.system.unchecked_store.database.connect() as connection:
            connection.execute("SET search_path = retold, public")
            cursor = connection.cursor(row_factory=dict_row).execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def values(self, query, *parameters):
        """Sorted rows as tuples, or as plain values if there is one column."""
        rows = [tuple(row.values()) for row in self.sql(query, *parameters)]
        return sorted((row[0] if len(row) == 1 else row for row in rows), key=str)

    def facts(self, view="current_facts"):
        return self.values(f"SELECT entity_name, predicate, value FROM {view}")

    def views(self):
        """Every view whole, ids and times included."""
        return {name: self.values(f"SELECT t::text FROM {name} t") for name in VIEW_NAMES}

    def knowledge(self):
        """What two runs of the same input must agree on: the views without ids and knowledge times."""
        return {name: self.values(query) for name, query in _KNOWLEDGE.items()}

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        if self._system:
            self._system.__exit__()
            self._system = None


_KNOWLEDGE = {
    "messages": "SELECT space, chat, message_id, sender_name, sent_at, text, reply_to, status FROM messages",
    "entities": "SELECT space, name, kind, status FROM entities",
    "aliases": "SELECT space, name, alias FROM entity_aliases JOIN entities USING (space, entity_id)",
    "facts": """SELECT space, entity_name, predicate, value, valid_from, from_precision, valid_until, until_precision,
                       confidence, source, evidence_count, last_confirmed_at FROM fact_history""",
    "disputed": "SELECT space, entity_name, predicate, value, confidence FROM disputed_facts",
    "evidence": """SELECT space, entity_name, value, chat, message_id, statement_id, quote
                   FROM fact_evidence JOIN fact_history USING (space, fact_id)""",
    "relations": """SELECT space, relation_type, confidence,
                           array_agg((name, role, label, valid_from, valid_until)::text ORDER BY name, valid_from)
                    FROM entity_relations JOIN entity_relation_members USING (space, relation_id)
                    JOIN entities USING (space, entity_id) GROUP BY space, relation_id, relation_type, confidence""",
    "items": """SELECT space, entity_name, predicate, text, status, date, key, properties - 'to_id', confidence, source,
                       first_said_at, last_said_at, valid_from, valid_until, ended FROM item_history""",
    "item evidence": """SELECT space, text, chat, message_id, statement_id, quote
                        FROM item_evidence JOIN items USING (space, item_id)""",
    "reviews": "SELECT space, kind, predicate FROM reviews WHERE status = 'open'",
    "tools": "SELECT space, session, call_id, tool, arguments::text FROM tool_calls WHERE session !~ '^extraction:'",
}


class Server:
    """An embedded Postgres that stands in for the user's own, with a database for each product."""

    def __init__(self, home):
        self.embedded = EmbeddedPostgres(home, Settings.load().cache)

    def __enter__(self):
        self.embedded.start()
        # No test cuts the machine's power, and each makes and drops a database.
        for setting in ("fsync = off", "full_page_writes = off"):
            self.execute(f"ALTER SYSTEM SET {setting}")
        self.execute("SELECT pg_reload_conf()")
        self.execute("CREATE DATABASE migrated")
        with System(Settings.load({"RETOLD_DATABASE_URL": self.url("migrated")})) as system:
            migrate(system.unchecked_store.database)
        # Making the views anew for each test would add minutes. On Kafka, making them is what binds the log.
        self.execute("CREATE DATABASE opened TEMPLATE migrated")
        with System(Settings.load({"RETOLD_DATABASE_URL": self.url("opened")})) as system:
            assert system.store
        return self

    def __exit__(self, *_):
        self.embedded.stop()

    def url(self, name):
        return make_conninfo(self.embedded.conninfo, dbname=name)

    def execute(self, statement):
        with psycopg.connect(self.embedded.conninfo, autocommit=True) as connection:
            connection.execute(statement)

    def product(self, folder, broker=None, **environment):
        name = f"t{secrets.token_hex(6)}"
        template = "migrated" if broker or "RETOLD_KAFKA" in environment else "opened"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        if broker:
            on_kafka = {"RETOLD_KAFKA": broker.bootstrap, "RETOLD_TOPIC_PREFIX": name, "RETOLD_KAFKA_PARTITIONS": "2"}
            environment = on_kafka | environment
        product = Product(folder, RETOLD_DATABASE_URL=self.url(name), **environment)
        product.database = name
        return product

    def drop(self, product):
        self.execute(f"DROP DATABASE IF EXISTS {product.database} WITH (FORCE)")

    def dump(self, product):
        """By pg_dump, as an operator's backup is made."""
        command = [self.embedded._programs() / "pg_dump", "--format=custom", self.url(product.database)]
        return subprocess.run(command, capture_output=True, check=True).stdout

    def restore(self, product, dump):
        """The database takes its name only once it is whole."""
        self.execute(f"CREATE DATABASE {product.database}_restored")
        command = [self.embedded._programs() / "pg_restore", "--dbname", self.url(f"{product.database}_restored")]
        subprocess.run(command, input=dump, check=True)
        self.drop(product)
        self.execute(f"ALTER DATABASE {product.database}_restored RENAME TO {product.database}")

    def lose(self, product):
        """Leaves the product an empty database."""
        self.drop(product)
        self.execute(f"CREATE DATABASE {product.database}")
