"""Commands made from the list of operations: `work` for work memory, and `call` for any operation."""

import json as jsonlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from retold.cli.options import Text, json_option, open_system, space_option
from retold.cli.output import answer

if TYPE_CHECKING:
    from retold.features.operation import Operation

Schema = Mapping[str, Any]


class _Operations(click.Group):
    """Loads the operations only when one of its commands is asked for."""

    def __init__(self, name: str, help: str, load: "Callable[[], Mapping[str, Operation[..., Any]]]") -> None:
        super().__init__(name, help=help)
        self._load = load

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name.replace("_", "-") for name in self._load()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        operation = self._load().get(cmd_name.replace("-", "_"))
        return _command(operation) if operation else None


def _command(operation: "Operation[..., Any]") -> click.Command:
    """What is required may come in order without its flag."""
    schema = operation.arguments.model_json_schema()
    erases = "erasure_id" in operation.result.model_fields
    required = schema.get("required", [])
    shapes = {name: _shape(field, schema) for name, field in schema["properties"].items()}

    @space_option
    @json_option
    @click.argument("in_order", nargs=-1, type=Text(), metavar=" ".join(required).upper() or "\b")
    def run(space: str, json: bool, in_order: tuple[str, ...], **flags: Any) -> None:
        from retold.features.operation import Call
        from retold.schemas.errors import InvalidInput

        if erases and not flags.pop("yes"):
            raise click.UsageError("an erasure cannot be undone; add --yes")
        given = {name: value for name, value in flags.items() if value not in (None, ())}
        unnamed = [name for name in required if name not in given]
        if len(in_order) > len(unnamed):
            raise click.UsageError(f"got an extra argument, {in_order[len(unnamed)]!r}")
        given |= zip(unnamed, in_order, strict=False)
        try:
            arguments = operation.parse({name: _value(text, shapes[name]) for name, text in given.items()})
        except InvalidInput as error:
            raise click.UsageError(str(error)) from None
        result = operation.perform(Call(open_system(), space), arguments)
        shown = result.model_dump(mode="json", exclude_none=True)
        is_document = shown.keys() >= {"format", "content"}  # a report or an export, to be saved by redirection
        answer(json, result, *_lines(shown["content"] if is_document else shown))

    if erases:
        click.option("--yes", is_flag=True, help="Confirm: an erasure cannot be undone.")(run)
    for name, shape in reversed(shapes.items()):
        _option(name, shape, schema)(run)
    return click.command(operation.name.replace("_", "-"), help=operation.description)(run)


def _shape(field: Schema, whole: Schema) -> Schema:
    """A field's schema, without null and references."""
    options = [option for option in field.get("anyOf", ()) if option.get("type") != "null"]
    inner = options[0] if len(options) == 1 or {"type": "string"} in options else field
    return {**whole.get("$defs", {}).get(inner.get("$ref", "").rpartition("/")[2], {}), **inner, **field}


def _option(name: str, shape: Schema, whole: Schema) -> Callable[[Any], Any]:
    flag, kind = name.replace("_", "-"), shape.get("type")
    default = f"  [default: {shape['default']}]" if shape.get("default") else ""
    said = shape.get("description", "").partition("\n")[0] + " Repeatable." * (kind == "array") + default
    if kind == "boolean":
        return click.option(f"--{flag}/--no-{flag}", name, default=None, help=said.strip())
    one = _shape(shape.get("items", {}), whole) if kind == "array" else shape
    words = {"string": "TEXT", "integer": "N", "number": "X"}
    metavar = "|".join(map(str, one.get("enum", ()))) or words.get(one.get("type", ""), "JSON")
    return click.option(f"--{flag}", name, type=Text(), multiple=kind == "array", metavar=metavar, help=said.strip())


def _value(given: Any, shape: Schema) -> object:
    if shape.get("type") == "array":
        items = [given] if isinstance(given, str) else given
        whole = _json_or_text(items[0])
        return whole if isinstance(whole, list) and len(items) == 1 else [_item(item) for item in items]
    return given if shape.get("type") in ("string", "integer", "number", "boolean") else _json_or_text(given)


def _item(text: str) -> object:
    return _json_or_text(text) if text.startswith("{") else text


def _json_or_text(text: str) -> object:
    try:
        return jsonlib.loads(text)
    except (ValueError, RecursionError):
        return text


def _lines(value: object, indent: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        pairs = [(f"{name}:", item) for name, item in value.items() if item not in ([], {})]
    elif isinstance(value, list):
        pairs = [("-", item) for item in value]
    else:
        yield from (indent + line for line in str(value).split("\n"))
        return
    for label, item in pairs:
        inner = list(_lines(item, indent + "  ")) or [""]
        if label == "-" or (len(inner) == 1 and not isinstance(item, dict | list)):
            yield from (f"{indent}{label} {inner[0].lstrip()}", *inner[1:])
        else:
            yield from (indent + label, *inner)


def _everything() -> "Mapping[str, Operation[..., Any]]":
    from retold.features.listing import CATALOGUE

    return CATALOGUE


def _of_work() -> "Mapping[str, Operation[..., Any]]":
    from retold.features.listing import listed_in
    from retold.features.work.listing import WorkOperations

    return {operation.name: operation for operation in listed_in(WorkOperations)}


COMMANDS = (
    _Operations("work", "Work memory: workflows, goals, actions, thoughts, memories and reports.", _of_work),
    _Operations("call", "Run any operation of the API.", _everything),
)
