"""Where a command is decided: the records that it has read, and the events that it has come to."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Protocol, TypeVar, cast

from retold.schemas import ids
from retold.schemas.errors import NotFound, StaleVersion
from retold.schemas.events.payload import Payload
from retold.schemas.work.record import Change, Record

R = TypeVar("R", bound=Record)
_TICK = timedelta(microseconds=1)


class Records(Protocol):
    """One space's records, as committed."""

    def find(self, kind: type[R], order: str, limit: int | None, **equal: object) -> list[R]: ...

    def lock(self, name: str) -> None:
        """Keeps other commands from locking this name until ours has ended."""

    def now(self) -> datetime: ...


def missing(kind: type[Record], record_id: str) -> NotFound:
    return NotFound(f"no {kind.NOUN} has the id {record_id!r:.80} in this space")


class UnitOfWork:
    """Reads see what was put. Nothing is written unless the whole command succeeds."""

    def __init__(self, space: str, records: Records, seed: str) -> None:
        self.space, self._records, self._seed = space, records, seed
        self.events: list[Payload] = []
        self.changed: dict[tuple[type[Record], str], Record] = {}
        self.minted: set[str] = set()
        self._locked: set[str] = set()
        self._held: dict[tuple[type[Record], str], Record] = {}
        self._now: datetime | None = None

    @property
    def now(self) -> datetime:
        """Moves on with each change, so that a command's records keep their order."""
        self._now = self._now or self._records.now()
        return self._now

    def new_id(self) -> str:
        self.minted.add(made := ids.digest(self.space, self._seed, len(self.minted)))
        return made

    def lock(self, name: str) -> None:
        if name not in self._locked and name not in self.minted:
            self._records.lock(name)
            self._locked.add(name)
            if not self.events:
                self._now = None  # the wait may have been long

    def get_or_none(self, kind: type[R], record_id: str) -> R | None:
        if known := self.changed.get((kind, record_id)) or self._held.get((kind, record_id)):
            return cast(R, known)
        return next(iter(self._keep(self._records.find(kind, "", None, **{kind.KEY: record_id}))), None)

    def _keep(self, found: list[R]) -> list[R]:
        self._held |= {(type(record), record.id): record for record in found if record.stream_id in self._locked}
        return found

    def get(self, kind: type[R], record_id: str) -> R:
        if found := self.get_or_none(kind, record_id):
            return found
        raise missing(kind, record_id)

    def get_for_update(self, kind: type[R], record_id: str, expected_version: int | None = None) -> R:
        """Locks the record's stream, and gives the record as it then stands. It comes before any change."""
        self.lock(self.get(kind, record_id).stream_id)
        record = self.get(kind, record_id)
        self.expect(record, expected_version)
        return record

    @staticmethod
    def expect(record: Record, version: int | None) -> None:
        if version not in (None, record.version):
            raise StaleVersion(f"the {record.NOUN} is at version {record.version}, not {version}; read it again")

    def find(self, kind: type[R], order: str = "created_at", limit: int | None = None, **equal: object) -> list[R]:
        """Those whose fields have these values, or one of a list. `order` is a field, with `-` for descending."""
        ours = {record_id: cast(R, record) for (of, record_id), record in self.changed.items() if of is kind}
        stored = self._keep(self._records.find(kind, order, limit and limit + len(ours), **equal))
        if not ours:
            return stored
        found = [record for record in stored if record.id not in ours] + [
            record for record in ours.values() if fits(record, equal)
        ]
        return sorted(found, key=lambda record: getattr(record, order.lstrip("-")), reverse=order[0] == "-")[:limit]

    def put(self, event: type[Change], record: R) -> R:
        """Gives the record its next version and its times."""
        self._now = now = self.now + _TICK
        stamps = {"version": record.version + 1, "updated_at": now} | ({} if record.version else {"created_at": now})
        record = record.model_copy(update=stamps)
        self.changed[type(record), record.id] = record
        self.events.append(event(record=record))
        return record

    def emit(self, event: Payload) -> None:
        """For an event that carries no record, such as a tool call."""
        self.events.append(event)


def fits(record: Record, equal: Mapping[str, object]) -> bool:
    return all(getattr(record, name) in (v if isinstance(v, list) else [v]) for name, v in equal.items())


def joined(*parts: str | tuple[str, ...] | list[str] | None) -> tuple[str, ...]:
    """Ids or tags in order, each once."""
    return tuple(dict.fromkeys(item for part in parts if part for item in ([part] if isinstance(part, str) else part)))
