"""Ids: hashes of a space and an identity, so that a retry repeats them and no name can be read from them."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from hashlib import blake2b

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def digest(space: str, *identity: str | int) -> str:
    # NUL cannot occur in stored text, so the joined parts are unambiguous.
    joined = "\0".join([space, *map(str, identity)])
    return blake2b(joined.encode(), digest_size=12).hexdigest()


@lru_cache(maxsize=1024)
def stream_id(space: str, key: str) -> str:
    return digest(space, "stream", key)


@lru_cache(maxsize=1024)
def entity_id(space: str, producer_id: str) -> str:
    """The entity of a sender or of a stated entity."""
    return digest(space, "entity", producer_id)


@lru_cache(maxsize=1024)
def chat_id(space: str, chat: str) -> str:
    return digest(space, "chat", chat)


def message_source(space: str, chat: str, message_id: str) -> str:
    """A source is what claims come from, and what deletion and erasure take away."""
    return digest(space, "message", chat, message_id)


def statement_source(space: str, statement_id: str) -> str:
    """Shared by a stated fact and a stated relation of one id, since a withdrawal names only the id."""
    return digest(space, "statement", statement_id)


@lru_cache(maxsize=1024)
def sighting_key(space: str, chat: str, producer_id: str, name: str, handle: str | None) -> str:
    """A sender in a chat, under one name."""
    return digest(space, "sighting", chat, producer_id, name, handle or "")


def revision(edited_at: datetime | None) -> int:
    """Orders a message's texts: 0 for the first, then the microsecond of each edit."""
    return 0 if edited_at is None else max(1, (edited_at - _EPOCH) // timedelta(microseconds=1))


@lru_cache(maxsize=1024)
def seat(space: str, chat: str, producer_id: str) -> str:
    """A sender in one chat. With no id, whoever edits there."""
    return digest(space, "seat", chat, producer_id)


def author(space: str, id_or_name: str) -> str:
    """Whom a forward names."""
    return digest(space, "author", *id_or_name.casefold().split())


def fingerprint(source: str, *parts: str | datetime) -> str:
    """Tells an erased event from a new one that reuses its id."""
    return digest(source, "fingerprint", *(part if isinstance(part, str) else str(part - _EPOCH) for part in parts))


def turn_fingerprints(chat: str, before: str | None, own: str, after: str | None) -> list[str]:
    """Of a turn in a model's history, from the hashes of its words and its neighbours': alone, and with each."""
    pairs = [(before, own, "")] if before else []
    pairs += [("", own, after)] if after else []
    return [fingerprint(chat, "turn", *parts) for parts in (("", own, ""), *pairs)]


def edit_fingerprint(chat: str, stamp: str, content: str) -> str:
    """Of an edit of a message whose id is a time, its `stamp`, and a hash of its first text."""
    return fingerprint(chat, "edit", stamp, content)


def moment_fingerprint(chat: str, stamp: str, sender: str, marked: bool) -> str:
    """Of such a message, whatever its text."""
    return fingerprint(chat, "moment", stamp, sender, str(marked))


def post_fingerprints(source: str, sender: str, sent_at: datetime, content: str) -> list[str]:
    """Any two of the three make it the same post, since a later export may have an edited text or another zone."""
    return [fingerprint(source, *pair) for pair in ((sender, sent_at), (sender, content), (sent_at, content))]
