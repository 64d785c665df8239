"""What providers refuse in the schema of a tool. One such tool fails the whole request."""

import re

from jsonschema import Draft202012Validator

_PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_AT_THE_TOP = {"allOf", "anyOf", "oneOf"}
_REPEATS = ("minLength", "maxLength", "minItems", "maxItems")
_META = Draft202012Validator(Draft202012Validator.META_SCHEMA)
_valid = set()


def parts(schema):
    if isinstance(schema, dict):
        yield schema
        named = (part for key in ("properties", "$defs") for part in schema.get(key, {}).values())
        listed = (part for key in _AT_THE_TOP for part in schema.get(key, ()))
        for part in (*named, *listed, schema.get("items"), schema.get("additionalProperties")):
            yield from parts(part)


def _is_valid(schema):
    if (text := repr(schema)) not in _valid and _META.is_valid(schema):  # validating is slow
        _valid.add(text)
    return text in _valid


def anthropic_fault(schema):
    if not _is_valid(schema):
        return "JSON schema is invalid. It must match JSON Schema draft 2020-12"
    if schema.keys() & _AT_THE_TOP:
        return "no oneOf, allOf or anyOf at the top level"
    if not all(_PROPERTY.fullmatch(name) for part in parts(schema) for name in part.get("properties", ())):
        return "property keys should match the pattern"
    return None


def openai_fault(schema):
    """Also what llama.cpp cannot turn into a grammar."""
    if not _is_valid(schema) or schema.keys() & {*_AT_THE_TOP, "enum", "not"}:
        return "invalid schema for function"
    for part in parts(schema):
        if part.get("type") == "array" and "items" not in part:
            return "array schema missing items"
        if any(part.get(key, 0) >= 2000 for key in _REPEATS) or (part is not schema and "pattern" in part):
            return "failed to parse grammar"
        if not part.get("$ref", "#/").startswith("#/"):
            return "error resolving ref"
    return None
