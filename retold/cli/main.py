"""The `retold` command: gathers the others, and turns each error into one line and an exit code."""

import gc
import sys
from collections.abc import Sequence

import click

from retold.cli import (
    chat,
    erasure,
    history,
    ingest,
    items,
    ontology,
    operations,
    recall,
    reviews,
    runs,
    serve,
    show,
    status,
    streams,
)
from retold.cli.interpreter import tune_interpreter
from retold.cli.output import report_failure
from retold.schemas.errors import RetoldError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="retold")
def retold() -> None:
    """An event-sourced memory for chats and agents. Try `retold demo`."""


for module in (
    ingest,
    show,
    items,
    recall,
    reviews,
    history,
    erasure,
    runs,
    ontology,
    status,
    streams,
    serve,
    operations,
    chat,
):
    for command in module.COMMANDS:
        retold.add_command(command)


def run(arguments: Sequence[str]) -> int:
    """Returns the exit code."""
    try:
        retold(arguments, prog_name="retold")
    except RetoldError as error:
        report_failure(error)
        return 1
    except SystemExit as done:
        return done.code if isinstance(done.code, int) else 0
    return 0


def main() -> None:
    """Only here is the process ours, so nothing else tunes the interpreter."""
    gc.set_threshold(50_000, 20, 100)  # batches make many objects and few cycles
    tune_interpreter()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    code = run(sys.argv[1:])
    gc.freeze()  # or Python would walk every imported object on its way out
    sys.exit(code)
