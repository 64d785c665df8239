"""The published JSON Schemas."""

import json
from pathlib import Path

import jsonschema

from retold.schemas.publish import json_schemas
from retold.schemas.topics import PERMANENT
from retold.streams.log.interface import scan

FOLDER = Path(__file__).parents[2] / "schemas" / "json"


def schema(name):
    return json.loads((FOLDER / f"{name}.json").read_text("utf-8"))


def test_the_checked_in_schemas_are_current():
    files = {str(path.relative_to(FOLDER)): path.read_text("utf-8") for path in FOLDER.rglob("*.json")}
    assert files == json_schemas(), "run `make schemas`"


def test_what_is_sent_and_what_is_logged_fit_their_schemas(retold):
    retold.json("demo")
    for line in (FOLDER.parents[1] / "retold" / "demo.jsonl").read_text("utf-8").splitlines():
        jsonschema.validate(json.loads(line), schema("inbound/message.posted"))
    log = retold.system.store.log
    events = [json.loads(record.body) for records in scan(log, {}, log.ends(PERMANENT)) for record in records]
    assert len({event["type"] for event in events}) >= 5
    for event in events:
        jsonschema.Draft202012Validator(schema(f"stored/{event['type']}")).validate(event)
