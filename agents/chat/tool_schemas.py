"""Rewrites a tool's JSON Schema in the subset that Anthropic, OpenAI and llama.cpp all take, and in few tokens.

What is left out only guided the model: the tool still checks its arguments.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from pydantic import BaseModel, JsonValue

Schema = dict[str, Any]

_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_TYPES = {name: name for name in ("object", "array", "string", "integer", "number", "boolean", "null")} | {
    "dict": "object",
    "list": "array",
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
}
_MAX_PARTS, _MAX_DEPTH, _MAX_DESCRIPTION = 2000, 12, 2000
_MAX_BOUND = 2**31


class UnusableSchema(Exception):
    """Says why."""


@dataclass(frozen=True)
class PortableSchema:
    schema: Schema
    real_names: Mapping[str, str]  # of the arguments that had to be renamed


def portable(given: Mapping[str, JsonValue]) -> PortableSchema:
    top = _Rewriter(given).rewrite(given, 0, ())
    properties: Schema = {}
    for branch in (*top.get("anyOf", ()), top):  # providers want a plain object at the top
        properties |= branch.get("properties", {})
    names = {name: name for name in properties}
    for name in (name for name in properties if not _NAME.fullmatch(name)):
        safe = re.sub(r"[^a-zA-Z0-9_.-]", "_", name)[:58] or "_"
        free = (candidate for n in range(_MAX_PARTS + 1) if (candidate := f"{safe}{n or ''}") not in names.values())
        names[name] = next(free)
    schema: Schema = {"type": "object", "properties": {names[name]: part for name, part in properties.items()}}
    if required := [names[name] for name in top.get("required", ())]:
        schema["required"] = required
    if "additionalProperties" in top:
        schema["additionalProperties"] = top["additionalProperties"]
    return PortableSchema(schema, {safe: name for name, safe in names.items() if safe != name})


class _Rewriter:
    def __init__(self, root: Mapping[str, JsonValue]) -> None:
        self._root, self._parts = root, 0

    def rewrite(self, given: object, depth: int, within: tuple[str, ...]) -> Schema:
        """`within` are the references that led here. One that loops or leads nowhere stands for any value."""
        self._parts += 1
        if self._parts > _MAX_PARTS:
            raise UnusableSchema(f"its schema has more than {_MAX_PARTS:,} parts")
        if isinstance(given, str):  # the name of a type, where its schema should be
            given = {"type": given}
        if not isinstance(given, Mapping) or depth > _MAX_DEPTH:
            return {}
        bases = [self.rewrite(part, depth + 1, within) for part in _listed(given.get("allOf"))]
        if isinstance(ref := given.get("$ref"), str) and ref not in within and len(within) < _MAX_DEPTH:
            bases.append(self.rewrite(self._target(ref), depth, (*within, ref)))
        choices = [
            self.rewrite(part, depth + 1, within) for key in ("anyOf", "oneOf") for part in _listed(given.get(key))
        ]
        schema: Schema = {}
        for part in (*bases, _one_of(choices), _annotations(given), self._children(given, depth, within)):
            properties = schema.get("properties", {}) | part.get("properties", {})
            schema |= part | ({"properties": properties} if properties else {})
        wanted = [name for part in (*bases, schema, given) for name in _listed(part.get("required"))]
        schema.pop("required", None)
        if required := [name for name in schema.get("properties", ()) if name in wanted]:
            schema["required"] = required
        if "array" in _types(schema):
            schema.setdefault("items", {})
        return schema

    def _children(self, given: Mapping[str, Any], depth: int, within: tuple[str, ...]) -> Schema:
        def child(part: object) -> Schema:
            return _without_odd_names(self.rewrite(part, depth + 1, within))

        found: Schema = {}
        if isinstance(named := given.get("properties"), dict):
            found["properties"] = {name: child(part) for name, part in named.items()}
        items = given.get("prefixItems", given.get("items"))
        if items is not None:
            listed = items if isinstance(items, list) else [items]
            found["items"] = _one_of([child(part) for part in listed])
        if (others := given.get("additionalProperties")) not in (None, False):
            found["additionalProperties"] = child(others) or True
        return found

    def _target(self, ref: str) -> object:
        found: object = self._root if ref.startswith("#") else None
        for step in ref.split("/")[1:]:
            if isinstance(found, list):
                found = {str(at): part for at, part in enumerate(found)}
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, Mapping) else None
        return found


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _types(schema: Mapping[str, Any]) -> list[Any]:
    return _listed(schema.get("type")) or [schema.get("type")]


def _one_of(choices: list[Schema]) -> Schema:
    distinct = [choice for at, choice in enumerate(choices) if choice not in choices[:at]]
    return {} if not distinct or {} in distinct else distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _annotations(given: Mapping[str, Any]) -> Schema:
    """llama.cpp turns patterns and lengths into a grammar, and fails on many, so a pattern is only described."""
    kept: Schema = {}
    if types := list(dict.fromkeys(known for name in _types(given) if (known := _TYPES.get(str(name).lower())))):
        kept["type"] = types if len(types) > 1 else types[0]
    if values := [given["const"]] if "const" in given else _listed(given.get("enum")):
        kept["enum"] = values
    said = [given["description"][:_MAX_DESCRIPTION]] if isinstance(given.get("description"), str) else []
    said += [f"({key}: {given[key][:200]})" for key in ("format", "pattern") if isinstance(given.get(key), str)]
    if any(said):
        kept["description"] = " ".join(said)
    for key in ("minimum", "maximum"):
        if type(bound := given.get(key)) in (int, float) and abs(bound or 0) < _MAX_BOUND:
            kept[key] = bound
    return kept | ({"default": given["default"]} if given.get("default") not in (None, []) else {})


def _without_odd_names(schema: Schema) -> Schema:
    """Below the top, a property whose name a provider may refuse is described instead."""
    if "anyOf" in schema:
        schema = schema | {"anyOf": [_without_odd_names(choice) for choice in schema["anyOf"]]}
    named = {name: part for name, part in schema.get("properties", {}).items() if _NAME.fullmatch(name)}
    if not (odd := [name for name in schema.get("properties", ()) if name not in named]):
        return schema
    said = f"{schema.get('description', '')} (also takes the keys {', '.join(map(repr, odd))})".lstrip()
    required = [name for name in schema.get("required", ()) if name in named]
    return schema | {"properties": named, "required": required, "description": said, "additionalProperties": True}


def own_schema(arguments: type[BaseModel]) -> Schema:
    """For our own tools, in which to leave an argument out is the same as to give null."""
    return cast(Schema, _without_nulls(portable(arguments.model_json_schema()).schema))


def _without_nulls(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    if isinstance(choices := schema.get("anyOf"), list):
        rest = {key: value for key, value in schema.items() if key != "anyOf"}
        schema = _one_of([choice for choice in choices if choice != {"type": "null"}]) | rest
    return {key: _without_nulls(value) for key, value in schema.items()}
