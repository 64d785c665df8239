"""A client of the shared server, in a space of its own."""

import pytest

from tests.retold.mcp.clients import over_http


@pytest.fixture
def talk(served, space):
    with over_http(served, space=space) as talk:
        yield talk
