"""What ties an assistant's message to the words that it may repeat."""

from pydantic import Field

from retold.schemas.work.record import Change, Record


class ReplyTrace(Record):
    """What each reply of the chat was written from. It has its message's id, so that erasing one takes both."""

    NOUN, TABLE, KEY = "reply", "reply_traces", "source"
    PUBLIC = False

    source: str = Field(description="The hash by which events name the assistant's message")


class ReplyTraced(Change):
    NAME = "reply.traced"
    record: ReplyTrace
