"""Runs one turn's tool calls, and records each."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice

from pydantic import JsonValue

from retold.agents.extraction.hosted import arguments as shapes
from retold.agents.extraction.hosted.arguments import Entry, entities_in, entries_of, parse, tidied
from retold.agents.extraction.hosted.memory_lines import MemoryLines, stems_in
from retold.agents.extraction.hosted.prompt import context_of
from retold.agents.extraction.hosted.refs import Refs
from retold.agents.extraction.hosted.window_memory import WindowMemory
from retold.agents.extraction.hosted.writes import BadQuote, Writes
from retold.agents.extraction.window import Message, ToolCall, Window
from retold.agents.memory_text import entity_text
from retold.agents.models.interface import ToolResult, ToolUse
from retold.schemas.errors import InvalidInput

READS = frozenset({"get_entity_context", "find_entity_by_name"})
MAX_FOUND = 10
MAX_PENDING_DEPTH = 4
MAX_ERRORS = 40
CONTEXT_ROOM = 4000


@dataclass(frozen=True, slots=True)
class _Outcome:
    text: str = "ok"
    failed: bool = False
    quoted: Message | None = None
    returned: tuple[str, ...] = ()
    refused: bool = False  # it failed, and had no effect


class ToolRunner:
    def __init__(self, window: Window, memory: WindowMemory, refs: Refs, log: list[ToolCall]) -> None:
        self.writes = Writes(window, refs, memory)
        self.remembered: set[str] = set()  # the stems of what look-ups have shown
        self._window, self._memory, self._refs, self._log = window, memory, refs, log
        self._shown = tuple(message.id for message in (*context_of(window), *window.messages))

    def run(self, uses: Sequence[ToolUse]) -> tuple[ToolResult, ...]:
        calls = [(use, tidied(use.arguments)) for use in uses]
        by_call = [list(_entries(use.name, arguments)) for use, arguments in calls]
        outcomes, results = iter(self._outcomes(list(chain(*by_call)))), []
        for (use, arguments), entries in zip(calls, by_call, strict=True):
            done = list(zip(entries, islice(outcomes, len(entries)), strict=True))
            results.append(result := _result(use, done))
            self._record(use.name, arguments, result, done)
        return tuple(results)

    def _outcomes(self, entries: Sequence[Entry]) -> list[_Outcome]:
        refusals, ambiguous = self._refusals(entries)
        with self._refs.blocking(ambiguous):
            introduced = self._introduce(entries) | refusals
            outcomes = [introduced.get(index) or self._attempt(entry) for index, entry in enumerate(entries)]
        # A model that mends its turn may send only the entries that used the ref, which would land on its first owner.
        labels = {index: list(_labels(entries[index].arguments, self._refs)) for index in sorted(refusals)}
        for label in dict.fromkeys(chain(*labels.values())):
            self._refs.contest(label)
        for index, own in labels.items():
            texts = (outcomes[index].text, *filter(None, map(self._refs.advice, own)))
            outcomes[index] = replace(outcomes[index], text="; ".join(dict.fromkeys(texts)))
        return outcomes

    def _introduce(self, entries: Sequence[Entry]) -> dict[int, _Outcome]:
        """New entities go first, and one that hangs on a later one waits."""
        outcomes: dict[int, _Outcome] = {}
        waiting = [index for index, entry in enumerate(entries) if entry.kind == "people"]
        for _ in range(MAX_PENDING_DEPTH):
            outcomes.update((index, self._attempt(entries[index])) for index in waiting)
            waiting = [index for index in waiting if outcomes[index].failed]
        return outcomes

    def _refusals(self, entries: Sequence[Entry]) -> tuple[dict[int, _Outcome], set[str]]:
        """The new entities that will be refused, and their refs and names: an entry with one could land on another."""
        refusals, found = dict[int, _Outcome](), set[str]()
        while True:  # on a copy, and again for those that hang on a refused one
            trial = ToolRunner(self._window, self._memory, refs := self._refs.copy(), [])
            with refs.blocking(found):
                refusals = {index: done for index, done in trial._introduce(entries).items() if done.refused} | refusals
            labels = {label for index in refusals for label in _labels(entries[index].arguments, refs)}
            if labels <= found:
                return refusals, found
            found |= labels

    def _attempt(self, entry: Entry) -> _Outcome:
        arguments = entry.arguments
        try:
            match entry.kind:
                case "facts":
                    return _Outcome(quoted=self.writes.fact(parse(shapes.Fact, arguments)))
                case "items":
                    return _Outcome(quoted=self.writes.item(parse(shapes.Item, arguments)))
                case "relations":
                    return _Outcome(quoted=self.writes.relation(parse(shapes.Relation, arguments)))
                case "names":
                    return _Outcome(quoted=self.writes.name(parse(shapes.Name, arguments)))
                case "people":
                    return _Outcome(quoted=self.writes.new_entity(parse(shapes.NewEntity, arguments)))
                case "get_entity_context":
                    return self._context(parse(shapes.GetEntityContext, arguments).entity)
                case "find_entity_by_name":
                    return self._find(parse(shapes.FindEntityByName, arguments).name)
            raise InvalidInput(str(arguments))
        except InvalidInput as error:
            return _Outcome(str(error), failed=True, refused=not isinstance(error, BadQuote))

    def _context(self, entity: str) -> _Outcome:
        ref, memory = self._refs.resolve(entity), self._memory.visible
        own = self._refs[ref].entity_ids[:1]
        profile = memory.profiles(own).get(own[0]) if own else None
        if profile is None:
            return _Outcome(f"Nothing is known of {ref}.")
        self._refs.identify(ref, profile)
        writer = MemoryLines(self._window, self._refs, memory)
        items = (line for line in writer.of_items(self._memory.items(self._window)[0]) if line.owner == ref)
        known, _ = writer.best([*writer.of_profile(ref, profile), *items], CONTEXT_ROOM)
        related = (member.entity_id for relation in profile.relations for member in relation.members)
        return self._shows([entity_text(profile, ref), *chain(*known.values())], (profile.entity_id, *related))

    def _find(self, name: str) -> _Outcome:
        found, lines = self._memory.visible.find(name)[:MAX_FOUND], []
        for entity in found:
            ref = self._refs.of_entity(entity.entity_id, entity.name)
            self._refs.identify(ref, entity)
            lines.append(entity_text(entity, ref))
        return self._shows(lines or ["Nobody has that name."], [entity.entity_id for entity in found])

    def _shows(self, lines: Sequence[str], entity_ids: Sequence[str]) -> _Outcome:
        self.remembered |= stems_in(lines)
        return _Outcome("\n".join(lines), returned=tuple(dict.fromkeys(entity_ids)))

    def _record(self, name: str, arguments: JsonValue, result: ToolResult, done: list[tuple[Entry, _Outcome]]) -> None:
        entity_ids = list(returned := [key for _, outcome in done for key in outcome.returned])
        quoted = [outcome.quoted for _, outcome in done]
        entity_ids += [key for one in quoted if one for key in self._refs[self._refs.of_named(one.sender)].entity_ids]
        for given in dict.fromkeys(given for entry, _ in done for given in entities_in(entry.arguments)):
            with suppress(InvalidInput):
                referent = self._refs[self._refs.resolve(given)]
                entity_ids += (*referent.entity_ids, *referent.anchor_ids)
        # What a read returned is logged by reference, so that erasing a fact leaves no copy of it here.
        answer: JsonValue = {"entity_ids": list(returned)} if name in READS else "ok"
        sources = dict.fromkeys(message.id for message in quoted if message) if quoted and all(quoted) else self._shown
        self._log.append(
            ToolCall(
                tool=name[:64].replace("\0", "\ufffd"),
                arguments=arguments,
                result=None if result.is_error else answer,
                error=result.text if result.is_error else None,
                message_ids=tuple(sources),
                entity_ids=tuple(dict.fromkeys(entity_ids)),
            )
        )


def _entries(tool: str, arguments: JsonValue) -> Iterator[Entry]:
    if tool == "record":
        yield from entries_of(arguments)
    else:
        yield Entry("", tool, arguments) if tool in READS else Entry("", None, "there is no such tool; use record")


def _result(use: ToolUse, done: Sequence[tuple[Entry, _Outcome]]) -> ToolResult:
    if use.name != "record":
        [(_, outcome)] = done
        return ToolResult(use.id, outcome.text, outcome.failed)
    if errors := [f"{entry.path}: {outcome.text}" for entry, outcome in done if outcome.failed]:
        heading = f"{len(errors)} refused; any other entry is kept."
        return ToolResult(use.id, "\n".join([heading, *errors[:MAX_ERRORS]]), is_error=True)
    return ToolResult(use.id, "ok")


def _labels(arguments: JsonValue, refs: Refs) -> Iterator[str]:
    """What other entries may call a new entity, whether or not its arguments are valid."""
    if isinstance(arguments, dict):
        ref, name = (str(arguments.get(key, "")).strip() for key in ("ref", "name"))
        known_already = refs.is_called(ref, name) and "related_to" not in arguments
        yield from () if known_already else filter(None, (ref, name))
