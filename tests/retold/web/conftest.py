"""A browser's page on the shared server, in a space of its own."""

import pytest

from tests.browser import watched
from tests.retold.web.visitor import Visitor


@pytest.fixture
def visitor(browser, served, space, request):
    """A test that provokes HTTP errors names their statuses, by parametrising this indirectly."""
    with watched(browser, served.url, getattr(request, "param", ())) as page:
        yield Visitor(page, served, space)
