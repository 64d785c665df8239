"""A client of the shared server, in a space of its own."""

import pytest

from tests.mcp_server.clients import over_http


@pytest.fixture
def talk(served, space):
    with over_http(served, space=space) as talk:
        yield talk
