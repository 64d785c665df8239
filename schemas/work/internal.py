"""Records that have no view: the answers kept for retries, and what the chat's replies were written from."""

from pydantic import Field

from retold.schemas.work.record import Change, Record


class Answer(Record):
    """The result of a command that had an idempotency key."""

    NOUN, TABLE, KEY, PUBLIC = "command", "commands", "command_id", False

    command_id: str = Field(description="A hash of the space and the key")
    request: str = Field(description="A hash of the operation and its arguments")
    result: str = Field(description="As JSON; a long one deflated by zlib, in Base64")


class CommandAnswered(Change):
    NAME = "command.answered"
    record: Answer


class ReplyTrace(Record):
    """What each reply of the chat was written from. It has its message's id, so that erasing one takes both."""

    NOUN, TABLE, KEY = "reply", "reply_traces", "source"
    PUBLIC = False

    source: str = Field(description="The hash by which events name the assistant's message")


class ReplyTraced(Change):
    NAME = "reply.traced"
    record: ReplyTrace
