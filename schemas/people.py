"""What a message has in its header: people and attachments."""

from typing import Literal

from retold.schemas.base import Frozen
from retold.schemas.claims import Mention

Role = Literal["user", "assistant", "system"]


class Attachment(Frozen):
    """Its description is searched and shown to models, and is nobody's own word: it cannot be quoted."""

    kind: str = "file"
    name: str | None = None
    description: str | None = None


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
    role: Role = "user"

    def mention(self) -> Mention:
        if self.role == "user":
            return super().mention()
        return Mention(id=self.id, name=self.name, handle=self.handle, kind="agent")
