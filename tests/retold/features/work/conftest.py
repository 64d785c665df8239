"""One product for all these tests, and a space of its own for each."""

import pytest

from retold.settings import DEFAULT_EMBEDDINGS, Settings
from retold.system import System
from tests.fakes.anthropic_server import FakeAnthropic
from tests.retold.features.work.interface import Work


@pytest.fixture(scope="session")
def product(postgres, tmp_path_factory):
    made = postgres.product(tmp_path_factory.mktemp("work"))
    yield made
    made.close()
    postgres.drop(made)


@pytest.fixture
def work(product):
    return Work(product)


@pytest.fixture(scope="session")
def embedding_system(product):
    with System(Settings.load(product.environment | {"RETOLD_EMBEDDINGS": DEFAULT_EMBEDDINGS})) as system:
        yield system


@pytest.fixture
def embedded(product, embedding_system):
    """With the real embedding model."""
    return Work(product, embedding_system)


@pytest.fixture
def model():
    with FakeAnthropic() as server:
        yield server
    assert not server.violations


@pytest.fixture
def hosted(product, model):
    """With a language model chosen."""
    chosen = {"RETOLD_PROVIDERS": "claude", "ANTHROPIC_API_KEY": model.key, "RETOLD_MODEL_URL": model.url}
    with System(Settings.load(product.environment | chosen)) as system:
        yield Work(product, system)
