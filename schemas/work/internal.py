"""Records that have no view: the answers kept for retries, and how the chat's replies came about."""

from pydantic import Field, JsonValue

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


class TurnRecord(Record):
    """One try at answering a message of the chat. It is erased, and expires, with anything that the model was shown."""

    NOUN, TABLE, KEY, PUBLIC = "turn", "chat_turns", "turn_id", False
    INDEXES = ("source_id",)

    turn_id: str = Field(description="This try")
    source_id: str = Field(description="The hash by which events name the user's message")
    provider_id: str = Field(description="Apart from the outcome, where erasure would take it for someone's name")
    model_id: str = Field(description="Likewise")
    outcome: dict[str, JsonValue] = Field(description="Its steps, artifacts and cost, or its error")


class TurnRecorded(Change):
    NAME = "chat_turn.recorded"
    record: TurnRecord
