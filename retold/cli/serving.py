"""The server, and who may use it."""

import click

COMMANDS: list[click.Command] = []
