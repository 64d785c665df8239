"""Takes the inbound event out of a CloudEvent."""

import json
import re
from base64 import b64decode
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from contextlib import suppress

from retold.agents.inbound.field_names import Json, with_own_names
from retold.schemas.inbound import INBOUND_TYPES

_TIMES = ("sent_at", "stated_at", "deleted_at", "at", "edited_at")


def is_cloud_event(record: Json) -> bool:
    return "specversion" in record and not record.keys().isdisjoint(("data", "data_base64"))


def structured(attributes: Mapping[str, str], data: bytes) -> bytes:
    """The structured form of an event in binary mode. It keeps what is wrong with the data, for intake to name."""
    if "specversion" not in attributes:
        return data
    if not (data := data.removeprefix(BOM_UTF8).strip()).startswith((b"{", b'"')):
        data = json.dumps(data.decode(errors="backslashreplace"), ensure_ascii=False).encode()
    return b'%b, "data": %b}' % (json.dumps(dict(attributes)).encode()[:-1], data)


def attributes_in(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Those of a Kafka record in binary mode."""
    return {name[3:]: value for name, value in headers if name.startswith("ce_")}


def unwrapped(record: Json) -> Json:
    """Its data, with what the envelope adds. Any other record, and one with no object for data, stays as it is."""
    if not is_cloud_event(record):
        return record
    data = record.get("data")
    with suppress(ValueError, TypeError, RecursionError):
        data = json.loads(b64decode(record["data_base64"]) if "data_base64" in record else data or "")
    if not isinstance(data, dict):
        return record
    kind, named = data.get("type"), _inbound_type(str(record.get("type")))
    if named and "." not in str(kind):  # "text" or "message" is the app's own type
        kind = named
    kind = kind or "message.posted"
    event = with_own_names({**data, "type": kind})
    model = INBOUND_TYPES.get(str(event.get("type", "message.posted")))
    needed = {name for name, field in model.model_fields.items() if field.is_required()} if model else set()
    defaults = {"id": record.get("id"), "chat": record.get("subject")} | dict.fromkeys(_TIMES, record.get("time"))
    # The envelope's id is that of the edit or the deletion, and not of what it changes.
    if kind in ("message.edited", "message.deleted", "statement.withdrawn", "tool.returned"):
        del defaults["id"]
    added = {name: value for name, value in defaults.items() if name in needed} | {
        name: record.get(name) for name in ("space", "traceparent")
    }
    return event | {name: value for name, value in added.items() if value is not None and event.get(name) is None}


def _inbound_type(name: str) -> str | None:
    """`com.acme.message.edited.v1` is an edit."""
    plain = re.sub(r"\.v\d+$", "", name)
    return next((own for own in INBOUND_TYPES if f".{plain}".endswith(f".{own}")), None)
