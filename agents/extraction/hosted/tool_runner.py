"""Runs one turn's tool calls, and records each."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

from pydantic import JsonValue

from retold.agents.extraction.hosted import arguments as shapes
from retold.agents.extraction.hosted.arguments import entities_in, parse, tidied
from retold.agents.extraction.hosted.prompt import context_of
from retold.agents.extraction.hosted.refs import Refs
from retold.agents.extraction.hosted.writes import BadQuote, Writes
from retold.agents.extraction.window import Message, ToolCall, Window
from retold.agents.memory import Memory
from retold.agents.memory_text import entity_text, profile_text
from retold.agents.models.interface import ToolResult, ToolUse
from retold.schemas.errors import InvalidInput

READS = frozenset({"get_entity_context", "find_entity_by_name"})
MAX_FOUND = 10
MAX_PENDING_DEPTH = 4

_Call = tuple[str, JsonValue]


@dataclass(frozen=True, slots=True)
class _Outcome:
    text: str = "ok"
    failed: bool = False
    quoted: Message | None = None
    returned: tuple[str, ...] = ()
    refused: bool = False  # it failed, and had no effect


class ToolRunner:
    def __init__(self, window: Window, memory: Memory, refs: Refs, log: list[ToolCall]) -> None:
        self.writes = Writes(window, refs)
        self._window, self._memory, self._refs, self._log = window, memory, refs, log
        self._shown = tuple(message.id for message in (*context_of(window), *window.messages))

    def run(self, uses: Sequence[ToolUse]) -> tuple[ToolResult, ...]:
        calls = [(use.name, tidied(use.arguments)) for use in uses]
        refusals, ambiguous = self._refusals(calls)
        with self._refs.blocking(ambiguous):
            introduced = self._introduce(calls) | refusals
            outcomes = [introduced.get(index) or self._attempt(*call) for index, call in enumerate(calls)]
        for call, outcome in zip(calls, outcomes, strict=True):
            self._record(*call, outcome)
        # A model that mends its turn may send only the calls that used the ref, and they would land on its first owner.
        labels = {index: list(_labels(calls[index][1], self._refs)) for index in sorted(refusals)}
        for label in dict.fromkeys(chain(*labels.values())):
            self._refs.contest(label)
        for index, own in labels.items():
            texts = (outcomes[index].text, *filter(None, map(self._refs.advice, own)))
            outcomes[index] = replace(outcomes[index], text="; ".join(dict.fromkeys(texts)))
        return tuple(ToolResult(use.id, done.text, done.failed) for use, done in zip(uses, outcomes, strict=True))

    def _introduce(self, calls: Sequence[_Call]) -> dict[int, _Outcome]:
        """Parallel calls come in any order, so new entities go first, and one that hangs on another waits."""
        outcomes: dict[int, _Outcome] = {}
        waiting = [index for index, (name, _) in enumerate(calls) if name == "create_pending_entity"]
        for _ in range(MAX_PENDING_DEPTH):
            outcomes.update((index, self._attempt(*calls[index])) for index in waiting)
            waiting = [index for index in waiting if outcomes[index].failed]
        return outcomes

    def _refusals(self, calls: Sequence[_Call]) -> tuple[dict[int, _Outcome], set[str]]:
        """The new entities that will be refused, and their refs and names: a call with one could land on another."""
        refusals, found = dict[int, _Outcome](), set[str]()
        while True:  # on a copy, and again for those that hang on a refused one
            trial = ToolRunner(self._window, self._memory, refs := self._refs.copy(), [])
            with refs.blocking(found):
                refusals = {index: done for index, done in trial._introduce(calls).items() if done.refused} | refusals
            labels = {label for index in refusals for label in _labels(calls[index][1], refs)}
            if labels <= found:
                return refusals, found
            found |= labels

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
            return _Outcome(str(error), failed=True, refused=not isinstance(error, BadQuote))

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


def _labels(arguments: JsonValue, refs: Refs) -> Iterator[str]:
    """What other calls may call a new entity, whether or not its arguments are valid."""
    if isinstance(arguments, dict):
        ref, name = (str(arguments.get(key, "")).strip() for key in ("ref", "name"))
        known_already = refs.is_called(ref, name) and "related_to" not in arguments
        yield from () if known_already else filter(None, (ref, name))
