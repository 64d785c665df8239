"""Commands that look at topics: `sources` and `events`."""

import sys
from collections.abc import Sequence
from datetime import datetime

import click

from retold.cli.options import Instant, Text, any_space_option, command, json_option, perform, stop_on_signal
from retold.cli.output import answer, as_json, complain, inert_json, table


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def sources(context: click.Context, /, json: bool) -> None:
    """List the sources that RETOLD_SOURCES defines, or check one."""
    from retold.features.admin.sources import list_sources

    context.default_map = {name: {"json": json} for name in sources.commands}
    if context.invoked_subcommand is None:
        found = perform(list_sources, None)
        rows = [(source.name, source.topic, source.format, source.start) for source in found]
        lines = table(("name", "topic", "format", "start"), rows) if rows else ["No sources; see RETOLD_SOURCES."]
        answer(json, found, *lines)


@command()
@click.argument("name", type=Text())
@click.option("--limit", type=click.IntRange(1, 10_000), default=10, show_default=True, help="How many records.")
def check(name: str, limit: int, json: bool) -> None:
    """Show what the first records of a source's topic would become, and store nothing. Exit 1 if any would fail."""
    from retold.features.admin.sources import check_source

    records, lines = perform(check_source, None, name, limit), []
    for record in records:
        lines += [record.location, *["  skipped"] * (not record.events)]
        for checked in record.events:
            lines += [f"  {checked.status:<9} {as_json(checked.event) if checked.event else ''}".rstrip()]
            lines += [f"            {checked.reason}"] * bool(checked.reason)
    answer(json, records, *lines)
    if not any(record.events for record in records):
        complain("warning: none of these records gives an event; check where" if records else "The topic is empty.")
    sys.exit(any(checked.reason for record in records for checked in record.events))


sources.add_command(check)


@command(any_space_option)
@click.option("--topic", "topics", type=Text(), multiple=True, help="Such as decisions. Repeatable.  [default: all]")
@click.option("--since", type=Instant(), help="Only those stored from this date or time.")
@click.option("--until", type=Instant(closing=True), help="Only up to this time, or to the end of this date.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing new ones until interrupted.")
def events(
    topics: Sequence[str], space: str | None, since: datetime | None, until: datetime | None, follow: bool, json: bool
) -> None:
    """Print the stored events as JSON, one a line, with or without --json."""
    stop = stop_on_signal() if follow else None
    from retold.features.admin.events import read_events

    def show(event: bytes) -> None:
        print(inert_json(event.decode()), flush=follow)

    if since and until and since > until:
        raise click.UsageError("--since is after --until")
    perform(read_events, space, show, topics=topics, since=since, until=until, follow_until=stop)


COMMANDS = (sources, events)
