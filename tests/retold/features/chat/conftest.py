"""One rig for all the tests of this folder, each of which keeps to its own space."""

import pytest

from retold.features.listing import Operations
from retold.features.operation import Blocking, Call
from tests.retold.features.chat.rig import rigged


class Memory(Operations, Blocking):
    """The Python client, on the server's own system, so that its tool servers are started once."""

    def __init__(self, system, space):
        self.call = Call(system, space)

    def _perform(self, operation, arguments):
        return operation.perform(self.call, arguments)


@pytest.fixture(scope="session")
def rig(postgres, tmp_path_factory):
    with rigged(postgres, tmp_path_factory.mktemp("conversing"), RETOLD_CHAT_MAX_STEPS="5") as made:
        yield made


@pytest.fixture
def memory(rig, space):
    return Memory(rig.product.system, space)


def _checked(model):
    model.says()
    model.server.violations.clear()
    yield model
    assert not model.server.violations


@pytest.fixture
def model(rig):
    """Claude, which is the default."""
    yield from _checked(rig.models["claude"])


@pytest.fixture(params=["claude", "openai"])
def either(rig, request):
    yield from _checked(rig.models[request.param])
