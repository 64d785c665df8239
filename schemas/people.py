"""The people that a message names in its header."""

from typing import Literal

from retold.schemas.base import Frozen
from retold.schemas.claims import Mention


class Named(Frozen):
    """Someone mentioned with @, or the author of a forward."""

    id: str | None = None
    name: str | None = None
    handle: str | None = None

    def mention(self) -> Mention:
        return Mention(id=self.id, name=self.name, handle=self.handle)


class Sender(Named):
    id: str
    name: str
    role: Literal["user", "assistant", "system"] = "user"

    def mention(self) -> Mention:
        if self.role == "user":
            return super().mention()
        return Mention(id=self.id, name=self.name, handle=self.handle, kind="agent")
