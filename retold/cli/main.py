"""The `retold` command: gathers the others, and turns each error into one line and an exit code."""

import os
import sys

import click

from retold.cli import deciding, history, ingesting, operating, reading, reprocessing, tuning
from retold.cli.output import complain
from retold.schemas.errors import RetoldError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="retold")
def retold() -> None:
    """An event-sourced memory for chats and agents. Try `retold demo`."""


for module in (ingesting, reading, deciding, history, reprocessing, tuning, operating):
    for command in module.COMMANDS:
        retold.add_command(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        retold(prog_name="retold")
    except RetoldError as error:
        complain(f"retold: {error}")
        sys.exit(1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
