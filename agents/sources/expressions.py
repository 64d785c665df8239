"""JMESPath, with functions for what lies around a record's value."""

from collections.abc import Iterator
from typing import Any

import jmespath
from jmespath import exceptions, functions
from pydantic import Field

from retold.agents.intake import json_in
from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput
from retold.schemas.inbound import DEFAULT_SPACE


class Context(Frozen):
    """What a mapping may ask for besides the value. A dead letter keeps it for the retry."""

    key: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    timestamp: int | None = None  # Unix milliseconds
    schema_id: str | None = None  # in hex, if the serializer put it in a header
    space: str = DEFAULT_SPACE  # of events that name none
    is_json: bool = False  # whatever the source's format: a line of a file, or what was decoded before


class Scope(functions.Functions):
    """The record that is being mapped, and the place in its `each`."""

    def __init__(self, record: object, context: Context) -> None:
        self.record, self.context, self.index = record, context, 0
        self.options = jmespath.Options(custom_functions=self)

    @functions.signature()
    def _func_record(self) -> object:
        return self.record

    @functions.signature()
    def _func_index(self) -> int:
        return self.index

    @functions.signature()
    def _func_key(self) -> str | None:
        return self.context.key

    @functions.signature({"types": ["string"]})
    def _func_header(self, name: str) -> str | None:
        return self.context.headers.get(name)

    @functions.signature()
    def _func_timestamp(self) -> int | None:
        return self.context.timestamp

    @functions.signature({"types": ["string", "null"]})
    def _func_from_json(self, text: str | None) -> object:
        return json_in(text.encode()) if text else None


class Expression:
    def __init__(self, name: str, text: object) -> None:
        """`name` is where it stands in its source, such as `map.text`."""
        if not isinstance(text, str):
            raise InvalidInput(f'{name} must be JMESPath in a string; a constant is written "\'acme\'" or "`0.8`"')
        self.name, self.text = name, text
        try:
            self._compiled = jmespath.compile(text)
        except (exceptions.JMESPathError, RecursionError) as error:
            column = f" at column {error.lex_position + 1}" if isinstance(error, exceptions.ParseError) else ""
            advice = "put constants in single quotes, and a key with dots or dashes in double quotes"
            raise InvalidInput(f"{name} is not JMESPath{column}: {text!r:.200}; {advice}") from None
        if unknown := set(_called(self._compiled.parsed)) - Scope.FUNCTION_TABLE.keys():
            raise InvalidInput(f"{name} calls {min(unknown)}(), which is no function")

    def __str__(self) -> str:
        return f"{self.name} is {self.text!r:.200}"

    def of(self, value: object, scope: Scope) -> Any:
        """Its errors quote no value, since reasons are logged."""
        try:
            return self._compiled.search(value, scope.options)
        except exceptions.JMESPathTypeError as error:
            wanted = " or ".join(error.expected_types)
            raise InvalidInput(f"{self}, and {error.function_name}() takes {wanted}, not {error.actual_type}") from None
        except (InvalidInput, exceptions.ArityError) as error:
            raise InvalidInput(f"{self}: {error}") from None
        except (ValueError, TypeError, OverflowError):
            raise InvalidInput(f"{self}, which cannot compare or convert these values") from None

    def holds(self, value: object, scope: Scope) -> bool:
        found = self.of(value, scope)
        return found is not False and found not in (None, "", [], {})  # in JMESPath, 0 is true


def _called(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if node["type"] == "function_expression":
            yield node["value"]
        for child in node["children"]:
            yield from _called(child)
