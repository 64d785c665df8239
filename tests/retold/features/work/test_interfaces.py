"""Work memory from outside the process."""

import re
from pathlib import Path

from retold.features.listing import listed_in
from retold.features.work.listing import WorkOperations

MANUAL = (Path(__file__).parents[4] / "docs" / "work-memory.md").read_text("utf-8")


def test_the_manual_lists_each_operation_under_its_route():
    rows = [re.findall("`([^`]+)`", line) for line in MANUAL.splitlines() if "| `/" in line]
    for operation in listed_in(WorkOperations):
        [row] = [item for item in rows if operation.name in item]
        assert operation.name == "get_goal_stack" or f"/{operation.path.split('/')[1]}" in row


def test_the_example_of_the_manual_runs(product, monkeypatch, capsys):
    for name, value in product.environment.items():
        monkeypatch.setenv(name, value)
    exec(re.findall(r"```python\n(.*?)```", MANUAL, re.S)[0])
    assert capsys.readouterr().out.startswith("Imports need an index on orders.customer\n")


def test_http_takes_the_key_as_a_header_and_maps_the_errors(served, space):
    def post(path, body, **headers):
        return served.http.post(f"/v1{path}", json=body, params={"space": space}, headers=headers)

    first, again = (post("/workflows", {"title": "w"}, **{"Idempotency-Key": "k"}).json() for _ in range(2))
    assert first == again
    assert post("/workflows", {"title": "w", "idempotency_key": None}, **{"Idempotency-Key": "k"}).json() == first
    assert post("/workflows", {"title": "w", "idempotency_key": "j"}, **{"Idempotency-Key": "k"}).status_code == 422
    status = f"/workflows/{first['workflow_id']}/status"
    assert post(status, {"status": "paused", "expected_version": 9}).status_code == 409
    assert post(status, {"status": "active"}).status_code == 409
    assert post("/goals", {"workflow_id": "nope", "title": "g"}).status_code == 404
    memory = post("/memories", {"content": "Tea at five", "tags": ["a", "b"], "context_id": "my desk"}).json()
    assert served.get("/v1/memories", space=space, tags=["a", "b"])["items"][0]["memory_id"] == memory["memory_id"]
    assert post("/memories/search", {"query": "tea"}).json()["items"][0]["content"] == "Tea at five"
    assert served.get("/v1/working-memory/my desk", space=space)["memories"][0]["content"] == "Tea at five"
