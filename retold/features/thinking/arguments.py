"""The kinds of argument that the thinking operations share."""

from typing import Annotated

from pydantic import Field

from retold.features.operation import Part

THINKING = Part("Thinking")
SESSION = "/thinking/sessions/{session_id}"

SessionId = Annotated[str, Field(min_length=1, max_length=256, description="From start_new or list_sessions")]
RootName = Annotated[
    str, Field(min_length=1, max_length=4096, description="A name from list_roots, a file:// URI or an absolute path")
]
Latest = Annotated[int, Field(ge=0, le=500, description="How many of the latest thoughts to give")]
