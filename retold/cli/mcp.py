"""The MCP server on stdio."""

import click

COMMANDS: list[click.Command] = []
