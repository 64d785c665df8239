"""One product that may run and install, and a space of its own for each test."""

import pytest

from retold import Retold
from retold.settings import Settings

ON = {"RETOLD_NOTEBOOK_RUN": "on", "RETOLD_NOTEBOOK_INSTALL": "on"}


@pytest.fixture(scope="session")
def product(postgres, tmp_path_factory):
    made = postgres.product(tmp_path_factory.mktemp("notebooks"), **ON)
    yield made
    made.close()
    postgres.drop(made)


@pytest.fixture
def client_with(product, space):
    """Opens a client with more settings, as a process that has just started would."""
    opened = []

    def open_(space=space, **settings):
        opened.append(Retold(settings=Settings.load(product.environment | settings), space=space))
        return opened[-1]

    yield open_
    for item in opened:
        item.close()


@pytest.fixture
def client(client_with):
    return client_with()
