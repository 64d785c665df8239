"""Finds the message, and the words in it, that a model quotes."""

import re
from collections.abc import Mapping

from retold.agents.extraction.checks import find_quote
from retold.agents.extraction.window import Message
from retold.schemas.errors import InvalidInput

_GAP = re.compile(r"…|\.{3}")


def quoted(messages: Mapping[str, Message], ref: str, quote: str) -> tuple[Message, str]:
    """The message named, if it holds the quote; else the only one that does."""
    named = messages.get(ref) or messages.get(f"m{ref}")
    if named and (span := _span(quote, named.text)):
        return named, span
    spans = {key: quote for key, message in messages.items() if quote and quote in message.text} or {
        key: span for key, message in messages.items() if (span := _span(quote, message.text))
    }
    spans = {key: span for key, span in spans.items() if messages[key].sender.role == "user"} or spans
    if len(spans) > 1:
        raise InvalidInput(f"the quote is in {', '.join(spans)}; say which in message")
    for key, span in spans.items():
        return messages[key], span
    described = (attachment.description or "" for message in messages.values() for attachment in message.attachments)
    if any(_span(quote, description) for description in described):
        raise InvalidInput("an attachment's description is nobody's own word; quote a message's text, or drop this")
    raise InvalidInput("the quote is in none of the new messages; copy one's words exactly")


def _span(quote: str, text: str) -> str | None:
    """A quote may leave out its middle. The span has it again, so that no "not" is lost in the gap."""
    if whole := find_quote(quote, text):
        return whole
    start, end = None, 0
    for piece in filter(str.strip, _GAP.split(quote)):
        if (found := find_quote(piece, text[end:])) is None:
            return None
        at = text.index(found, end)
        start, end = at if start is None else start, at + len(found)
    return None if start is None else text[start:end]
