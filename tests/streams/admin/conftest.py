"""A fake model that reads the tests' sentences."""

import pytest

from tests.fakes.anthropic_server import FakeAnthropic
from tests.streams.admin.traces import reading


@pytest.fixture
def model():
    with FakeAnthropic(respond=reading()) as server:
        yield server
    assert not server.violations


@pytest.fixture
def hosted(new_product, model):
    """Makes an empty Retold whose extractor is the fake model."""

    def make(log="embedded", **more):
        product = new_product(log, RETOLD_EXTRACTOR="claude", **more)
        product.use_model(model)
        return product

    return make


@pytest.fixture(params=["embedded", "kafka"])
def hosted_on_either_log(hosted, request):
    return hosted(request.param)
