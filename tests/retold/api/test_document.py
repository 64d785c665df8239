"""The OpenAPI document has every operation, and no request made from it causes a 5xx."""

import os
import subprocess
import sys
from pathlib import Path

from retold.features.listing import CATALOGUE
from tests.served import Served

EXAMPLES = os.environ.get("FUZZ_EXAMPLES", "2")


def test_each_operation_has_its_own_documented_route_and_a_valid_example(served):
    paths = served.get("/openapi.json")["paths"]
    for operation in CATALOGUE.values():
        route = paths[f"/v1{operation.path}"][operation.method.lower()]
        assert (route["operationId"], bool(route["summary"])) == (operation.name, True)
        if operation.example:
            operation.parse(operation.example)


def test_schemathesis_finds_no_server_error(retold):
    retold.json("demo")
    with Served(retold) as server:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
        command += ["--checks", "not_a_server_error,response_schema_conformance", "--phases", "examples,fuzzing"]
        command += ["--max-examples", EXAMPLES, "--generation-deterministic", "--suppress-health-check", "all"]
        command += ["--header", f"Authorization: Bearer {server.key('admin', 'demo')}", "--request-timeout", "120"]
        done = subprocess.run(command, cwd=retold.folder, capture_output=True, text=True, env={"NO_PROXY": "*"})
    assert done.returncode == 0, done.stdout + done.stderr
