"""A message's row as people and agents are shown it."""

from datetime import datetime, timedelta, timezone

from retold.agents.memory import Quote

HEADER = "m.chat, m.message_id, m.sender ->> 'name', m.sent_at, m.utc_offset"
"""The columns of a message `m` that `quote_of` takes after the text."""


def local_time(sent_at: datetime, offset: int) -> datetime:
    return sent_at.astimezone(timezone(timedelta(seconds=offset)))


def quote_of(text: str, chat: str, message_id: str, sender: str, sent_at: datetime, offset: int) -> Quote:
    return Quote(chat=chat, message_id=message_id, text=text, sender=sender, sent_at=local_time(sent_at, offset))
