"""Runs one turn's tool calls, and records each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import JsonValue

from retold.agents.extraction.hosted import arguments as shapes
from retold.agents.extraction.hosted.arguments import entities_in, parse, tidied
from retold.agents.extraction.hosted.prompt import context_of
from retold.agents.extraction.hosted.refs import Refs
from retold.agents.extraction.hosted.writes import Writes
from retold.agents.extraction.window import Message, ToolCall, Window
from retold.agents.memory import Memory
from retold.agents.memory_text import entity_text, profile_text
from retold.agents.models.interface import ToolResult, ToolUse
from retold.schemas.errors import InvalidInput

READS = frozenset({"get_entity_context", "find_entity_by_name"})
MAX_FOUND = 10
MAX_PENDING_DEPTH = 4


@dataclass(frozen=True, slots=True)
class _Outcome:
    text: str = "ok"
    failed: bool = False
    quoted: Message | None = None
    returned: tuple[str, ...] = ()


class Toolbox:
    def __init__(self, window: Window, memory: Memory, refs: Refs, log: list[ToolCall]) -> None:
        self.writes = Writes(window, refs)
        self._memory, self._refs, self._log = memory, refs, log
        self._shown = tuple(message.id for message in (*context_of(window), *window.messages))

    def run(self, uses: Sequence[ToolUse]) -> tuple[ToolResult, ...]:
        calls = [(use.name, tidied(use.arguments)) for use in uses]
        outcomes: dict[int, _Outcome] = {}
        # Parallel calls come in any order, so new entities go first, and one that hangs on another waits.
        waiting = [index for index, (name, _) in enumerate(calls) if name == "create_pending_entity"]
        for _ in range(MAX_PENDING_DEPTH):
            outcomes.update((index, self._attempt(*calls[index])) for index in waiting)
            waiting = [index for index in waiting if outcomes[index].failed]
        results = []
        for index, use in enumerate(uses):
            outcome = outcomes.get(index) or self._attempt(*calls[index])
            self._record(*calls[index], outcome)
            results.append(ToolResult(use.id, outcome.text, outcome.failed))
        return tuple(results)

    def _attempt(self, name: str, arguments: JsonValue) -> _Outcome:
        try:
            match name:
                case "create_fact":
                    return _Outcome(quoted=self.writes.fact(parse(shapes.CreateFact, arguments)))
                case "create_relation":
                    return _Outcome(quoted=self.writes.relation(parse(shapes.CreateRelation, arguments)))
                case "create_pending_entity":
                    call = parse(shapes.CreatePendingEntity, arguments)
                    return _Outcome(quoted=self.writes.pending_entity(call))
                case "get_entity_context":
                    return self._context(parse(shapes.GetEntityContext, arguments).entity)
                case "find_entity_by_name":
                    return self._find(parse(shapes.FindEntityByName, arguments).name)
            raise InvalidInput("there is no such tool")
        except InvalidInput as error:
            return _Outcome(str(error), failed=True)

    def _context(self, entity: str) -> _Outcome:
        ref = self._refs.resolve(entity)
        own = self._refs[ref].entity_ids[:1]
        profile = self._memory.profiles(own).get(own[0]) if own else None
        if profile is None:
            return _Outcome(f"Nothing is known of {ref}.")
        self._refs.identify(ref, profile)
        returned: list[str] = []

        def ref_of(entity_id: str, name: str) -> str:
            returned.append(entity_id)
            return self._refs.of_entity(entity_id, name)

        text = profile_text(profile, ref_of)
        return _Outcome(text, returned=tuple(dict.fromkeys(returned)))

    def _find(self, name: str) -> _Outcome:
        found, lines = self._memory.find(name)[:MAX_FOUND], []
        for entity in found:
            ref = self._refs.of_entity(entity.entity_id, entity.name)
            self._refs.identify(ref, entity)
            lines.append(entity_text(entity, ref))
        return _Outcome("\n".join(lines) or "Nobody has that name.", returned=tuple(e.entity_id for e in found))

    def _record(self, name: str, arguments: JsonValue, outcome: _Outcome) -> None:
        entity_ids = list(outcome.returned)
        for given in entities_in(arguments):
            with suppress(InvalidInput):
                referent = self._refs[self._refs.resolve(given)]
                entity_ids += (*referent.entity_ids, *referent.anchor_ids)
        # What a read returned is logged by reference, so that erasing a fact leaves no copy of it here.
        result: JsonValue = {"entity_ids": list(outcome.returned)} if name in READS else "ok"
        self._log.append(
            ToolCall(
                tool=name[:64].replace("\0", "\ufffd"),
                arguments=arguments,
                result=None if outcome.failed else result,
                error=outcome.text if outcome.failed else None,
                message_ids=(outcome.quoted.id,) if outcome.quoted else self._shown,
                entity_ids=tuple(dict.fromkeys(entity_ids)),
            )
        )
