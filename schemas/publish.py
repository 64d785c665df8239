"""Writes the JSON Schemas of all events: `python -m retold.schemas.publish FOLDER`."""

import json
import sys
from pathlib import Path
from typing import Any

from retold.schemas.events.envelope import PAYLOADS
from retold.schemas.events.payload import Payload
from retold.schemas.inbound import INBOUND_TYPES

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def json_schemas() -> dict[str, str]:
    """Each file's text, by its path."""
    schemas = {f"inbound/{name}.json": model.model_json_schema() for name, model in INBOUND_TYPES.items()}
    schemas |= {f"stored/{name}.json": _enveloped(payload) for name, payload in PAYLOADS.items()}
    return {path: json.dumps(DIALECT | schema, indent=1, ensure_ascii=False) + "\n" for path, schema in schemas.items()}


def _enveloped(payload: type[Payload]) -> dict[str, Any]:
    data = payload.model_json_schema()
    definitions = data.pop("$defs", {})
    properties = {
        "specversion": {"const": "1.0"},
        "id": {"type": "string"},
        "source": {"type": "string", "description": "retold/ and the topic"},
        "type": {"const": payload.event_type()},
        "time": {"type": "string", "format": "date-time"},
        "space": {"type": "string"},
        "stream": {"type": "string"},
        "seq": {"type": "integer", "minimum": 0, "description": "Dense from 1 in its topic and stream. 0: padding"},
        "data": data,
    }
    optional = {"traceparent": {"type": "string", "description": "W3C's, of the inbound event that led to this one"}}
    return {"type": "object", "properties": properties | optional, "required": list(properties), "$defs": definitions}


if __name__ == "__main__":
    for name, text in json_schemas().items():
        path = Path(sys.argv[1], name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
