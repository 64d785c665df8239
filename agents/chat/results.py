"""What the tools gave in this turn of a chat and in earlier ones, under short ids by which the model can read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from retold.agents.chat.bibliography import with_attachment
from retold.agents.chat.reading import PAGE, Read, Readable, cut_note
from retold.agents.chat.shapes import ChatArtifact
from retold.agents.chat.tools import ToolOutput, Trace
from retold.agents.models.interface import ToolUse
from retold.agents.work.wording import plain
from retold.schemas.errors import InvalidInput

_MOST_LISTED = 40


@dataclass(frozen=True)
class FinishedCall:
    call_id: str
    tool: str
    arguments: JsonValue
    output: ToolOutput


@dataclass
class TurnResults:
    """`limit` is how many characters of a result the model is sent at once."""

    limit: int
    artifacts: list[ChatArtifact] = field(default_factory=list)  # of this turn
    _readables: dict[str, Readable] = field(default_factory=dict)
    _traces: dict[str, Trace] = field(default_factory=dict)
    _short_ids: dict[str, str] = field(default_factory=dict)

    def add_earlier(self, turns: Sequence[Sequence[FinishedCall]]) -> None:
        """Each turn's bibliographies merge, as they did for the user."""
        for calls in turns:
            for call in calls:
                self.add(call)
            self.artifacts = []

    def add(self, call: FinishedCall) -> str:
        """Gives what the model is shown: the result's text or its start, and the artifacts that the call changed."""
        output, before = call.output, self.artifacts
        result = self._keep("r", call.call_id, f"{call.tool} {plain(call.arguments)}", output.text, output.trace)
        for attachment in output.attachments:
            self.artifacts = with_attachment(self.artifacts, attachment, call.call_id)
        changed = [
            self._keep("a", new.id, new.title, plain(new.content), output.trace, is_binary=new.encoding == "base64")
            for new in self.artifacts
            if new not in before
        ]
        parts = [output.text[: self.limit]]
        if len(output.text) > self.limit:
            parts.append(cut_note(result.id, self.limit, len(output.text)))
        if changed:
            parts.append("\n".join(["Artifacts:", *(readable.line() for readable in changed[:_MOST_LISTED])]))
        return "\n\n".join(parts)

    def lines(self) -> list[str]:
        return [readable.line() for readable in self._readables.values()][-_MOST_LISTED:]

    def read(self, use: ToolUse) -> ToolOutput:
        try:
            asked = Read.of(use.arguments)
            if (readable := self._readables.get(asked.id)) is None:
                raise InvalidInput(f"no result or artifact has the id {asked.id!r:.80}")
            return ToolOutput(asked.page_of(readable, min(PAGE, self.limit)), trace=self._traces[asked.id])
        except InvalidInput as error:
            return ToolOutput(str(error), True)

    def _keep(self, kind: str, key: str, title: str, text: str, trace: Trace, *, is_binary: bool = False) -> Readable:
        number = 1 + sum(short_id.startswith(kind) for short_id in self._readables)
        short_id = self._short_ids.setdefault(key, f"{kind}{number}")
        self._readables[short_id] = Readable(short_id, title, text, is_binary)
        self._traces[short_id] = self._traces.get(short_id, Trace()) | trace
        return self._readables[short_id]
