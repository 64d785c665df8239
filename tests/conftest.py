"""Real services for the tests: one Postgres and one Kafka a test process, and a new database for each test."""

import gc
import os
import secrets
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from infra.kafka import LocalKafka
from tests.product import Server
from tests.served import Served

# No test may reach a hosted model, or the developer's own memory.
for name in list(os.environ):
    if name.startswith(("ANTHROPIC_", "OPENAI_", "RETOLD_")) and name != "RETOLD_CACHE":
        del os.environ[name]

gc.set_threshold(50_000, 20, 100)  # as the command has it: many tests run commands in this process

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    cases = Counter()
    for item in items:
        if mark := item.get_closest_marker("long_after"):
            cases[item.path, item.originalname] += 1
            if cases[item.path, item.originalname] > mark.args[0]:
                item.add_marker("long")


def _open_folder():
    folder = Path(tempfile.mkdtemp(prefix="retold-test-"))
    folder.chmod(0o755)  # under root, Postgres runs as another user
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


open_folder = pytest.fixture(_open_folder, name="open_folder")
session_folder = pytest.fixture(_open_folder, name="session_folder", scope="session")


@pytest.fixture(scope="session")
def postgres(session_folder):
    with Server(session_folder / "postgres") as server:
        yield server


@pytest.fixture(scope="session")
def kafka(session_folder):
    with LocalKafka(session_folder / "kafka", secure=True) as broker:
        yield broker


@pytest.fixture
def new_product(postgres, tmp_path, request):
    """Makes an empty Retold: `new_product()`, or `new_product("kafka")`."""
    made = []

    def make(log="embedded", **more):
        broker = request.getfixturevalue("kafka") if log == "kafka" else None
        made.append(postgres.product(tmp_path / f"product-{len(made)}", broker, **more))
        return made[-1]

    yield make
    for product in made:
        product.close()
        postgres.drop(product)


@pytest.fixture
def retold(new_product):
    return new_product()


@pytest.fixture(params=["embedded", "kafka"])
def on_either_log(new_product, request):
    return new_product(request.param)


@pytest.fixture(scope="session")
def served(postgres, tmp_path_factory):
    """One server without keys, shared by all tests. Each keeps to its own `space`, and makes no key."""
    product = postgres.product(tmp_path_factory.mktemp("served"))
    with Served(product) as server:
        yield server
    product.close()


@pytest.fixture
def space():
    return f"s{secrets.token_hex(4)}"


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while it lives, no other event loop can run in the main thread."""
    from tests.browser import chromium

    with chromium() as launched:
        yield launched
