"""Matches the names of keys and columns, as people write them, to the contract's."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from importlib.resources import files
from typing import Any

from retold.schemas.inbound import INBOUND_TYPES

Json = dict[str, Any]

REQUIRED = frozenset(("chat", "id", "sender", "sent_at", "text"))
OWN = frozenset(field for model in INBOUND_TYPES.values() for field in model.model_fields)
ROLES = {"user": "user", "human": "user", "assistant": "assistant", "bot": "assistant", "system": "system"}
_SPELLED = {name.replace("_", ""): name for name in OWN}


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


class Synonyms:
    def __init__(self, listed: Mapping[str, Iterable[str]]) -> None:
        self._known = {_key(name): (field, rank) for field, names in listed.items() for rank, name in enumerate(names)}

    def lookup(self, name: str) -> tuple[str, int] | None:
        """The field, and how far down its list the name stands."""
        return self._known.get(_key(name)) or self._known.get(_key(re.sub(r"\([^()]*\)|\[[^][]*\]", "", name[:200])))

    def matched(self, names: Iterable[str]) -> dict[str, str]:
        """For each field, the name that fits it best."""
        found = sorted((hit[1], place, hit[0], name) for place, name in enumerate(names) if (hit := self.lookup(name)))
        return {field: name for _, _, field, name in reversed(found)}


MESSAGE_FIELDS = Synonyms(tomllib.loads((files(__package__) / "field_names.toml").read_text("utf-8")))


@lru_cache(maxsize=256)
def renames(keys: tuple[str, ...]) -> dict[str, str]:
    spelled = {key: own for key in keys if (own := _SPELLED.get(_key(key)))}
    return spelled | {key: field for field, key in MESSAGE_FIELDS.matched(keys).items()}


def with_own_names(record: Json, *, cells: bool = False) -> Json:
    """A post under the contract's names, or the very same record. With `cells`, blank values are absent ones."""
    kind = record.get("type")
    if not cells and (record.keys() >= REQUIRED or (kind and kind not in ("message", "message.posted"))):
        return record
    names = renames(tuple(record))
    fields = {names.get(key, key): value for key, value in record.items() if key in names or key not in OWN}
    if cells:
        fields = {key: cell if key == "text" else cell.strip() for key, cell in fields.items() if cell.strip()}
    if "." not in str(fields.get("type", ".")):  # "message" or "incoming" is some app's own type
        del fields["type"]
    if "sent_at" not in fields and fields.keys() & {"date", "time"} and fields.get("type") != "item.stated":
        day, clock = fields.pop("date", None), fields.pop("time", None)
        whole = day is None or clock is None
        fields["sent_at"] = (day or clock) if whole else f"{re.sub(r'[T ]00:00(:00)?$', '', str(day))} {clock}"
    if fields.keys() & {"sender_id", "handle", "role"} and not isinstance(fields.get("sender"), dict):
        name, role = fields.get("sender"), ROLES.get(str(fields.pop("role", "")).lower())
        own_id = fields.pop("sender_id", None) or name or role
        if own_id is not None:
            fields["sender"] = {"id": own_id, "name": name, "handle": fields.pop("handle", None), "role": role}
    return record if fields == record else fields
