"""Lets a model read a long result or an artifact, a part at a time."""

import re
from dataclasses import dataclass
from functools import cache

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from retold.agents.chat.tool_schemas import own_schema
from retold.agents.memory_text import literal
from retold.agents.models.interface import Tool
from retold.schemas.errors import InvalidInput

READ = "read_result"
PAGE = 8000  # characters
_LEAD = 200  # characters shown before what was searched for


@dataclass(frozen=True)
class Readable:
    """A result or an artifact. `text` is in Base64 if it is binary."""

    id: str
    title: str
    text: str
    is_binary: bool = False

    def line(self) -> str:
        size = f"{len(self.text) * 3 // 4:,} bytes, not text" if self.is_binary else f"{len(self.text):,} characters"
        return f"[{self.id}] {literal(self.title, 200)}, {size}"


class Read(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    id: str
    offset: int | None = Field(default=None, description="In characters. Negative counts from the end")
    find: str | None = Field(default=None, description="Start at these words")

    @classmethod
    def of(cls, arguments: JsonValue) -> "Read":
        try:
            read = cls.model_validate(arguments)
        except ValidationError:
            raise InvalidInput("give an id, and if you wish a whole number as offset and words to find") from None
        return read.model_copy(update={"id": read.id.strip("[] ")})

    def page_of(self, readable: Readable, length: int) -> str:
        if readable.is_binary:
            raise InvalidInput(f"{readable.id} is not text, so it cannot be read")
        text, offset = readable.text, self.offset or 0
        if offset > 0 and offset >= len(text):
            raise InvalidInput(f"{readable.id} has only {len(text):,} characters")
        start = offset if offset >= 0 else max(len(text) + offset, 0)
        if self.find:
            if not (found := re.compile(re.escape(self.find), re.IGNORECASE).search(text, start)):
                return f"{literal(self.find)} is not in {readable.id} from offset {start} on."
            start = max(found.start() - min(_LEAD, length // 4), start)
        # Other scripts take more tokens a character, so their pages are shorter.
        page = text[start : start + length].encode()[: max(length * 5 // 4, 4)].decode(errors="ignore")
        end = start + len(page)
        rest = f"go on at offset {end}" if end < len(text) else "its end"
        return f"({readable.id}, characters {start} to {end} of {len(text)}: {rest})\n{page}"


@cache
def read_tool() -> Tool:
    return Tool(READ, "Read an artifact, or more of a result, by its id.", own_schema(Read))


def cut_note(readable_id: str, shown: int, length: int) -> str:
    return f"(cut at {shown} of {length} characters; {READ} with the id {readable_id} gives the rest)"
