"""Chat and the goal loop."""

import click

COMMANDS: list[click.Command] = []
