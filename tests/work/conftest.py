"""One product for a module's tests, and a space of its own for each."""

import secrets

import pytest

from retold.catalogue.operation import Blocking, Call
from retold.catalogue.work import WorkOperations


class Work(WorkOperations, Blocking):
    def __init__(self, product, space=None):
        self.product, self.space = product, space or f"s{secrets.token_hex(4)}"

    def _perform(self, operation, arguments):
        return operation.perform(Call(self.product.system, self.space), arguments)


@pytest.fixture(scope="module")
def product(postgres, tmp_path_factory):
    made = postgres.product(tmp_path_factory.mktemp("work"))
    yield made
    made.close()
    postgres.drop(made)


@pytest.fixture
def work(product):
    return Work(product)
