"""What commands share: their options, the system that they run against, and the way to an operation."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import click

from retold.cli.output import Progress, log_to_stderr

if TYPE_CHECKING:
    from retold.features.operation import Operation
    from retold.system import System

P = ParamSpec("P")
T = TypeVar("T")
Command = TypeVar("Command", bound=Callable[..., Any])


def command(
    *shared: Callable[[Any], Any], name: str | None = None, dashes: bool = False
) -> Callable[[Callable[..., None]], click.Command]:
    """Makes a command with these shared options and --json. With `dashes`, an argument may begin with one."""

    def make(function: Callable[..., None]) -> click.Command:
        made = click.command(name, context_settings={"ignore_unknown_options": dashes})(function)
        for option in (*shared, json_option):
            option(made)
        return made

    return make


def open_system(*, stamped: bool = False) -> "System":
    """The command's one system. It is closed when the command ends."""
    from retold.settings import Settings
    from retold.system import System

    context = click.get_current_context()
    if not isinstance(system := context.obj, System):
        log_to_stderr(stamped=stamped)
        name = context.command_path.removeprefix(context.find_root().command_path).strip()
        system = context.obj = context.with_resource(System(Settings.load(), name))
        if stamped:
            log_to_stderr(stamped=True, log_format=system.settings.log_format)
    return system


def perform(operation: "Operation[P, T]", space: str | None, /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs an operation as the operator, in one space or in all, and shows its progress.

    Click has parsed the arguments, so the API's limits on sizes do not apply.
    """
    from retold.features.operation import Call
    from retold.schemas.topics import ALL_SPACES

    with Progress() as progress:
        call = Call(open_system(), space or ALL_SPACES, report=progress.report)
        return operation.perform(call, operation.signature.bind(*args, **kwargs).arguments)


def stop_on_signal() -> Event:
    """Called before the slow imports, so that an early SIGTERM is a clean stop too."""
    stop = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


class Text(click.ParamType):
    """An argument that goes to Postgres, whatever bytes the shell passed."""

    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return os.fsencode(value).decode(errors="replace")


class Space(Text):
    name = "space"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not 0 < len(value) <= 128 or value == "*":
            self.fail("a space has 1 to 128 characters, and is not *", param, ctx)
        return super().convert(value, param, ctx)


class Instant(click.ParamType):
    """A time, or a whole or partial date in UTC. A date stands for its first instant, or with `closing` its last."""

    name = "date"

    def __init__(self, *, closing: bool = False) -> None:
        self._closing = closing

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        from retold.schemas.dates import instant

        try:
            return instant(value, closing=self._closing)
        except ValueError as error:
            self.fail(f"{value!r} {error}", param, ctx)


class JsonObject(click.ParamType):
    name = "json"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> object:
        import orjson

        given = None
        with suppress(orjson.JSONDecodeError):
            given = orjson.loads(value)
        if not isinstance(given, dict):
            self.fail('is not a JSON object, such as {"topic": "travel"}', param, ctx)
        return given


json_option = click.option("--json", is_flag=True, help="Print one JSON value.")
space_option = click.option("--space", type=Space(), default="default", show_default=True, help="The memory to use.")
user_option = click.option("--user-id", type=Text(), help="Only what the sender with this exact id may see.")
metadata_option = click.option("--metadata", type=JsonObject(), help="Only from messages whose metadata contains this.")
any_space_option = click.option("--space", type=Space(), help="Only this space.  [default: all]")
extractor_option = click.option(
    "--extractor", type=click.Choice(["local", "claude", "openai"]), help="Wins over RETOLD_EXTRACTOR."
)
max_cost_option = click.option(
    "--max-cost", type=click.FloatRange(min=0), metavar="DOLLARS", help="Pause before spending more; rerun to go on."
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Estimate calls, tokens and cost, and store nothing.")
model_option = click.option("--model", help="The hosted model's id. Wins over RETOLD_MODEL.")
ontology_option = click.option("--ontology", type=click.Path(path_type=Path), help="A TOML file to extract with.")
