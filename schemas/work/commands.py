"""What a command with an idempotency key answered, kept so that a retry gets the same."""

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
