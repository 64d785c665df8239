"""The MCP server on stdio."""

import os
import signal
import sys
from contextlib import suppress

import click

from retold.cli.options import json_option, open_system, space_option


@click.command()
@space_option
@json_option
def mcp(space: str, json: bool) -> None:
    """Serve MCP on stdin and stdout, for a client such as Claude or Cursor to launch."""
    # Before any library loads, and never undone: whatever this process or a child prints now goes to stderr.
    sys.stdout.flush()
    wire = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # or Ctrl-C would wait for the thread that reads stdin
    from retold.mcp import stdio

    try:
        stdio.serve(open_system(stamped=True), space, wire)
    finally:
        with suppress(OSError):
            wire.close()


COMMANDS = (mcp,)
