"""Each folder holds a log that a release wrote, and its views. They are never changed: later releases add folders."""

import json
from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/log.jsonl"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_released_log_opens_whole(on_either_log, release):
    retold, log = on_either_log, release / "log.jsonl"
    assert retold.json("restore", log)["events"] == len(log.read_bytes().splitlines()) - 2
    for view, rows in json.loads((release / "views.json").read_text("utf-8")).items():
        found = retold.json("sql", f"SELECT {', '.join(rows[0])} FROM {view}")
        assert sorted(map(json.dumps, found)) == sorted(map(json.dumps, rows)), view
    assert retold.json("verify")["ok"]
    assert retold.json("status")["unread"] == 0
    retold.json("set", "Ivan Petrov", "city", "Tartu", "--space", "demo")
    assert ("Ivan Petrov", "city", "Tartu") in retold.facts()
