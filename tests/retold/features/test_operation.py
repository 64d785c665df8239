"""What is the operator's alone is reached from the command line, and from nowhere else."""

import pkgutil
from importlib import import_module

import pytest

from retold import AsyncRetold, Retold, features
from retold.features.admin.status import status
from retold.features.listing import CATALOGUE
from retold.features.operation import Access, Call, Operation, Scope
from retold.schemas.errors import Forbidden
from tests.retold.mcp.clients import over_http

MODULES = [import_module(found.name) for found in pkgutil.walk_packages(features.__path__, "retold.features.")]
LOCAL = {
    value.name: value
    for module in MODULES
    for value in vars(module).values()
    if isinstance(value, Operation) and value.local
}
REMOTE_ADMIN = Access(Scope.ADMIN, remote=True)


def test_a_local_operation_has_no_route_no_tool_and_no_method(served, space):
    assert LOCAL.keys() >= {"sql", "create_key", "grant", "export", "restore", "rebuild", "verify", "ingest_files"}
    assert LOCAL.keys() >= {"drop_projection", "set_ontology", "requirements", "stop_database", "evaluate"}
    paths = served.get("/openapi.json")["paths"]
    routes = {route["operationId"] for path in paths.values() for route in path.values()}
    assert "status" in routes
    assert not LOCAL.keys() & {*routes, *CATALOGUE, *dir(Retold), *dir(AsyncRetold)}
    with over_http(served, space=space) as client:
        assert client.do("status")["log"]
        assert all("no operation" in client.cannot(name) for name in LOCAL)


@pytest.mark.parametrize("name", sorted(LOCAL))
def test_a_local_operation_refuses_any_caller_of_a_server(name):
    with pytest.raises(Forbidden, match="only the operator"):
        LOCAL[name].perform(Call(None, "default", REMOTE_ADMIN), {})


def test_only_the_operator_may_ask_about_all_spaces():
    with pytest.raises(Forbidden, match="only the operator"):
        status(Call(None, "*", REMOTE_ADMIN))


def test_a_local_operation_cannot_be_listed():
    with pytest.raises((TypeError, RuntimeError)):  # Python 3.11 wraps the first in the second
        type("Listing", (), {"sql": LOCAL["sql"]})
