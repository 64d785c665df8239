"""Any operation of the catalogue as a command."""

import click

COMMANDS: list[click.Command] = []
