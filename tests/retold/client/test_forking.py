"""A forked child gets its own connections, threads and locks, and leaves its parent's alone."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.product import eventually
from tests.served import Served

ROOT = Path(__file__).parents[3]


def run(product, *arguments):
    command, environment = (
        [sys.executable, "-m", "tests.retold.client.forked", *arguments],
        os.environ | product.environment,
    )
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=200)
    assert (done.returncode, "Traceback" in done.stderr, "Exception" in done.stderr) == (0, False, False), done.stderr
    return done.stdout


def assert_all_arrived(product):
    counts = "SELECT space, count(*) FROM messages GROUP BY 1"
    eventually(lambda: product.values(counts) == [("a", 3), ("b", 3), ("c", 3), ("parent", 3)])
    eventually(lambda: product.values("SELECT use_count FROM memories") == [1])


@pytest.mark.long
def test_children_and_their_parent_each_get_their_own_answers(on_either_log):
    del on_either_log.environment["RETOLD_EMBEDDINGS"]
    run(on_either_log, "children")
    on_either_log.spawn("worker", "intake")
    assert_all_arrived(on_either_log)


@pytest.mark.long
def test_so_do_they_over_http(retold):
    with Served(retold) as server:
        run(retold, "children", server.url)
        assert_all_arrived(retold)


@pytest.mark.long
def test_a_child_goes_on_when_its_parent_dies_with_a_lock(new_product):
    assert run(new_product("kafka"), "orphan") == "done\n"
