"""The kinds of argument that the operations on work memory share."""

from typing import Annotated

from pydantic import AfterValidator, Field, JsonValue

from retold.features.arguments import EntityName


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


_SAID = AfterValidator(_not_blank)

Title = Annotated[str, Field(min_length=1, max_length=2000), _SAID]
Label = Annotated[str, Field(min_length=1, max_length=200), _SAID]
Text = Annotated[str, Field(min_length=1, max_length=100_000), _SAID]
Tags = Annotated[tuple[Label, ...], Field(max_length=50)]
Entities = Annotated[tuple[EntityName, ...], Field(max_length=50)]
ContextId = Annotated[str, Field(min_length=1, max_length=256, description="A workflow's id, or a name of your own")]
Metadata = Annotated[dict[str, JsonValue], Field(description="Your own data")]
Number = Annotated[int, Field(ge=1, le=1_000_000)]
Priority = Annotated[int, Field(ge=1, le=5, description="1 is the most urgent")]
Importance = Annotated[float, Field(ge=0, le=10)]
Ttl = Annotated[int, Field(ge=0, le=100 * 365 * 86400, description="Seconds to live from now; 0 for ever")]
IdempotencyKey = Annotated[
    Annotated[str, Field(min_length=1, max_length=256)] | None,
    Field(description="A retry with the same key gets the same result, and writes nothing"),
]
ExpectedVersion = Annotated[
    Annotated[int, Field(ge=0, le=2**53)] | None, Field(description="Refuses the change if the version is another")
]
