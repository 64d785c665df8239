"""Which events have come in before, and which were erased."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from retold.projections.db.database import Connection, arrays, scalar
from retold.projections.erasures import fingerprints
from retold.projections.erasures.applied import STANDING_CUT
from retold.schemas import ids
from retold.schemas.claims import RelationClaim
from retold.schemas.events.calls import ToolCalled, ToolEvent
from retold.schemas.events.claims import ClaimsMade
from retold.schemas.events.messages import MessageEdited, MessageEvent, MessagePosted
from retold.schemas.events.payload import Payload, Receipt


def receipt_content(connection: Connection, space: str, identity: str, key: str) -> str | None:
    query = "SELECT content FROM receipts WHERE (space, identity, key) = (%s, %s, %s)"
    content: str | None = scalar(connection, query, space, identity, key)
    return content


class KnownEvents:
    """Holds what is known of the payloads that were loaded. Their spaces must be locked while it is in use."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.receipts: dict[tuple[str, str], str] = {}  # the content, by identity and key
        self._present: set[str] = set()  # the identities that have receipts
        self._erased_in: set[str] = set()  # the spaces that have had an erasure
        self._tombstones: set[str] = set()
        self._reusable: dict[str, int] = {}  # with the `seq` of the last erasure
        self._cut_through: dict[str, int] = {}
        self._blocked_until: dict[str, datetime] = {}

    def _rows(self, found: str, asked: set[tuple[str, str]]) -> list[tuple[Any, ...]]:
        query = f"SELECT f.* FROM unnest(%b::text[], %b::text[]) AS s (space, id), LATERAL ({found} OFFSET 0) f"
        return self._connection.execute(query, arrays(asked)).fetchall() if asked else []

    def load(self, payloads: Sequence[tuple[str, Payload]]) -> None:
        own = "WHERE space = s.space AND identity = s.id"
        identities = {(space, key) for space, data in payloads for key in data.subjects(space)}
        self.note([*map(Receipt._make, self._rows(f"SELECT identity, key, content FROM receipts {own}", identities))])
        spaces = {(space, "") for space, _ in payloads}
        self._erased_in.update(
            s for (s,) in self._rows("SELECT space FROM erasures WHERE space = s.space LIMIT 1", spaces)
        )
        if not (payloads := [(space, data) for space, data in payloads if space in self._erased_in]):
            return
        for identity, kind, seq in self._rows(f"SELECT identity, kind, seq FROM tombstones {own}", identities):
            if kind is None:
                self._tombstones.add(identity)
            elif kind == "reusable":
                self._reusable[identity] = max(seq, self._reusable.get(identity, 0))
        reused = [(space, data) for space, data in payloads if self._reusable.keys() & data.subjects(space)]
        prints = {(space, key) for space, data in reused for key in fingerprints.of_event(space, data)}
        self._tombstones.update(key for (key,) in self._rows(f"SELECT identity FROM tombstones {own}", prints))
        cuts = f"SELECT subject, max(through) FROM cuts c WHERE space = s.space AND subject = s.id AND {STANDING_CUT}"
        self._cut_through.update(self._rows(f"{cuts} GROUP BY subject", identities))
        keys = {
            (space, k) for space, data in payloads for k in (*data.blocklist_keys(space)[0], *_authors(space, data))
        }
        self._blocked_until.update(self._rows(f"SELECT identity, until FROM blocklist {own}", keys))

    def note(self, receipts: Sequence[Receipt]) -> None:
        self.receipts.update({(identity, key): content for identity, key, content in receipts})
        self._present.update(receipt.identity for receipt in receipts)

    def is_erased(self, space: str, data: Payload) -> bool:
        if space not in self._erased_in:
            return False
        subjects = data.subjects(space)
        if not self._tombstones.isdisjoint(subjects):
            return True
        if reused := self._reusable.keys() & subjects:
            # An edit, a deletion or a return is of what came before it.
            is_new_call = isinstance(data, ToolCalled) and reused == {subjects[0]}
            is_new = is_new_call or isinstance(data, MessagePosted | ClaimsMade)
            if not self._tombstones.isdisjoint(fingerprints.of_event(space, data)) or not (
                is_new or reused <= self._present
            ):
                return True
        if subjects and subjects[0] in self._present:
            # A revision from before the text was redacted or expired would bring it back.
            if isinstance(data, MessagePosted | MessageEdited) and data.receipts(space)[0][:2] not in self.receipts:
                return ids.revision(data.edited_at) <= self._cut_through.get(data.source, -1)
            return False
        return self._forwards_erased_words(space, data) or (
            self._is_barred(space, data) and not self._rest(space, data)
        )

    def _is_barred(self, space: str, data: Payload) -> bool:
        keys, time = data.blocklist_keys(space)
        return time is not None and any(time <= until for key in keys if (until := self._blocked_until.get(key)))

    def _forwards_erased_words(self, space: str, data: Payload) -> bool:
        """A forward's time says nothing of when they were written, so only their author's return lets new ones in."""
        until = max(filter(None, map(self._blocked_until.get, _authors(space, data))), default=None)
        if not (until and isinstance(data, MessagePosted) and (author := data.forwarded_from)):
            return False
        wrote = "SELECT true FROM messages WHERE space = %s AND sender_id = %s LIMIT 1"
        entity_id = ids.entity_id(space, author.id or author.name or "")
        return data.sent_at <= until or not scalar(self._connection, wrote, space, entity_id)

    def _rest(self, space: str, data: Payload) -> Payload | None:
        """A stated relation without its erased members, if two or more are left."""
        if not (isinstance(data, ClaimsMade) and isinstance(claim := data.claims[0], RelationClaim)):
            return None
        said_at = data.origin.said_at
        untils = (self._blocked_until.get(ids.entity_id(space, member.entity.id or "")) for member in claim.members)
        members = tuple(one for one, until in zip(claim.members, untils, strict=True) if not until or until < said_at)
        rest = {"claims": (claim.model_copy(update={"members": members}),), "content": data.receipts(space)[0].content}
        return data.model_copy(update=rest) if len(members) > 1 else None

    def generation(self, identity: str) -> tuple[int, ...]:
        """What sets the ids of a new source's events apart from those of an erased one with its id."""
        return (self._reusable[identity],) if identity in self._reusable else ()

    def to_store(self, space: str, data: Payload) -> Payload:
        """Of an event that is let in."""
        if self._reusable and isinstance(data, MessageEvent | ToolEvent):
            identity = data.source if isinstance(data, MessageEvent) else data.identity(space)
            if identity in self._reusable:
                return data.model_copy(update={"generation": self._reusable[identity]})
        return (self._blocked_until and self._is_barred(space, data) and self._rest(space, data)) or data


def _authors(space: str, data: Payload) -> list[str]:
    author = data.forwarded_from if isinstance(data, MessagePosted) else None
    return [ids.author(space, author.id or author.name or "")] if author else []
