"""Takes the payload out of Kafka Connect's JSON envelope."""

from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

_EPOCH = datetime.fromtimestamp(0, UTC)


def payload_of(record: object) -> object:
    """A converter with `schemas.enable=false` writes no envelope."""
    if isinstance(record, dict) and record.keys() >= {"schema", "payload"}:
        return _typed(record["payload"], record["schema"])
    return record


def _typed(value: Any, schema: Any) -> object:
    """Only the schema tells a date or a decimal from a number or a string. Times are read as they come."""
    with suppress(AttributeError, KeyError, TypeError, ValueError, ArithmeticError):
        if isinstance(value, dict):
            fields = {field["field"]: field for field in schema["fields"]}
            return {key: _typed(inner, fields.get(key)) for key, inner in value.items()}
        if isinstance(value, list):
            return [_typed(inner, schema["items"]) for inner in value]
        if schema["name"] in ("org.apache.kafka.connect.data.Date", "io.debezium.time.Date"):
            return (_EPOCH + timedelta(days=value)).date().isoformat()
        if schema["name"] == "org.apache.kafka.connect.data.Decimal":
            unscaled = int.from_bytes(b64decode(value), signed=True)
            return str(Decimal(f"{unscaled}E{-int(schema['parameters']['scale'])}"))
    return value
