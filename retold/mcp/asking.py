"""Reads a tool call: which operation it asks for, with what, and in which space."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self

import orjson

from retold.features.operation import Access, Call, Scope
from retold.mcp.catalogue import DEFAULTS, GATEWAY, HELP, OFFERED, PLAIN, TOOL_GROUPS, Offered, tool_for
from retold.schemas.errors import InvalidInput
from retold.schemas.inbound import checked_space
from retold.system import System

TOOLS = (*PLAIN, GATEWAY, *TOOL_GROUPS)

ARGS = ("args", "arguments", "params", "parameters")
_MEANS = {
    "branch_from_thought": ("branch_from",),
    "cell_type": ("type",),
    "code": ("source",),
    "content": ("text", "source"),
    "fact_id": ("id",),
    "item_id": ("id",),
    "limit": ("k",),
    "name": ("entity", "title"),
    "next_thought_needed": ("next_needed",),
    "revises_thought": ("revises",),
    "text": ("content",),
    "thought": ("content",),
    "thought_number": ("number",),
    "total_thoughts": ("total",),
}


@dataclass(frozen=True)
class Caller:
    """`space` is the one that a call uses if it names none."""

    system: System
    access: Access
    space: str

    def call(self, space: object = None) -> Call:
        if not isinstance(space, str | None):
            raise InvalidInput("space is a name; leave it out for the default")
        name = checked_space(space or self.space)
        self.access.check(name, Scope.READ)
        return Call(self.system, name, self.access)


class WrongCall(InvalidInput):
    """With the operation that was probably meant, if there is one."""

    def __init__(self, message: str, meant: Offered | None = None) -> None:
        super().__init__(message)
        self.meant = meant


@dataclass(frozen=True)
class ToolRequest:
    """Models put an argument beside `args` or inside it, and send `args` as JSON text. All of these are read."""

    tool: str
    name: object
    arguments: dict[str, object]
    space: object
    unreadable: bool = False

    @classmethod
    def of(cls, tool: str, given: Mapping[str, object]) -> Self:
        outer = {name: value for name, value in given.items() if value is not None}
        if tool in PLAIN or tool not in TOOLS:
            return cls(tool, tool, _for(tool, outer), outer.get("space"))
        name, args = outer.pop("operation", None), next((outer.pop(key) for key in ARGS if key in outer), None)
        inner = _object(args or {})
        arguments = outer | (inner or {})
        if isinstance(name, str):
            name = snake(name)
        elif name is None:
            name = "get_mental_model" if tool == "mental_models" and "name" in arguments else DEFAULTS.get(tool)
        if name == HELP and inner is None:
            arguments["operation"] = args
        return cls(tool, name, _for(name, arguments), arguments.get("space"), unreadable=inner is None)

    def given_to(self, operation: Offered) -> dict[str, object]:
        """A client may carry its session_id on every call."""
        own = operation.signature.parameters
        return {name: value for name, value in self.arguments.items() if name != "session_id" or name in own}

    @property
    def known(self) -> Offered | None:
        return OFFERED.get(self.name) if isinstance(self.name, str) else None

    @property
    def for_help(self) -> bool:
        return self.name == HELP and self.tool in TOOLS

    def operation(self) -> Offered:
        known = self.known
        if self.tool not in TOOLS:
            raise WrongCall(f"no tool is called {self.tool!r:.80}; the tools are {', '.join(TOOLS)}", known)
        if known is None:
            raise unknown(self.name, self.tool)
        if self.tool in TOOL_GROUPS and known.name not in TOOL_GROUPS[self.tool]:
            raise WrongCall(f"{known.name} belongs to the tool {tool_for(known.name)}, not to {self.tool}", known)
        if self.unreadable:
            raise WrongCall("args is an object, with the operation's arguments by name", known)
        return known


def _for(name: object, arguments: Mapping[str, object]) -> dict[str, object]:
    known = OFFERED.get(name) if isinstance(name, str) else None
    fields = {"session_id", *(known.signature.parameters if known else ())}
    return respelt({key: value for key, value in arguments.items() if key != "space"}, fields)


def _object(args: object) -> dict[str, object] | None:
    try:
        read = orjson.loads(args) if isinstance(args, str) else args
    except ValueError:
        return None
    return read if isinstance(read, dict) else None


def unknown(name: object, tool: str) -> WrongCall:
    offered = TOOL_GROUPS.get(tool, OFFERED)
    if isinstance(name, str) and name in TOOL_GROUPS:
        return WrongCall(f"{name} is a tool; as the operation, give one of its own: {', '.join(TOOL_GROUPS[name])}")
    word = name[:80] if isinstance(name, str) else ""
    close = (
        get_close_matches(word, offered, 3, 0.6)
        or [candidate for candidate in offered if word in candidate.split("_")][:3]
    )
    said = "operation is missing" if name is None else f"no operation is called {name!r:.80}"
    guess = f"; did you mean {' or '.join(close)}?" if close else "."
    listed = (
        f"The tool {tool} has: {', '.join(offered)}" if tool in TOOL_GROUPS else "The operation help lists them all"
    )
    return WrongCall(f"{said}{guess} {listed}", OFFERED[close[0]] if close else None)


def snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", name.strip()).lower()


def respelt(given: Mapping[str, object], fields: Collection[str]) -> dict[str, object]:
    """A name that fits nothing, or a field that is given already, stays as it is, and so is refused."""
    read = {name: value for name, value in given.items() if name in fields}
    for name in (name for name in given if name not in fields):
        plain = snake(name)
        meant = (option for option in (plain, *_MEANS.get(plain, ())) if option in fields and option not in read)
        read[next(meant, name)] = given[name]
    return read
