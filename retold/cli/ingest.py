"""Commands that take events in: `ingest` and `demo`."""

import os
import re
import sys
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from retold.cli.options import (
    Instant,
    Text,
    dry_run_option,
    extractor_option,
    json_option,
    max_cost_option,
    open_system,
    space_option,
)
from retold.cli.output import answer, complain, counted, progress_bars
from retold.cli.profile_text import profile_lines
from retold.importers.options import DateOrder, Format, ImportOptions, Tally
from retold.schemas.errors import InvalidInput

if TYPE_CHECKING:
    from retold.features.memory.ingest import Ingested

_NAMED_REJECTIONS = 100
_SKIPPED = {
    "bot": "from bots: see --include-bots",
    "channel": "from channels: see --include-channels",
    "other_chat": "from other chats",
    "other_time": "from other times",
}


def _zone(context: click.Context, parameter: click.Parameter, name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter(f"{name!r} is not a time zone; use a name such as Europe/Berlin") from None


def _encoding(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except (LookupError, ValueError):
        raise click.BadParameter(f"{name!r} is not an encoding; use a name such as cp1251") from None
    return name


class _LocalInstant(Instant):
    """With no offset, it is compared with each message's own clock."""

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        time = super().convert(value, param, ctx)
        return time if re.search(r"[T ].*[Z+-]", value) else time.replace(tzinfo=None)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False))
@click.option("--format", type=click.Choice(get_args(Format)), help="By default, told from the content.")
@click.option("--encoding", callback=_encoding, metavar="NAME", help="By default, told from the content.")
@click.option("--tz", "zone", callback=_zone, metavar="ZONE", help="For times with no offset.  [default: UTC]")
@click.option("--date-order", type=click.Choice(get_args(DateOrder)), help="For dates such as 03/04/25.")
@click.option("--me", multiple=True, type=Text(), metavar="NAME", help="The owner. Repeat it to add other names.")
@click.option("--chat-id", type=Text(), metavar="ID", help="Store the chat under this id.")
@click.option(
    "--chat", "chats", multiple=True, type=Text(), metavar="NAME", help="Only this chat, by name or id. Repeatable."
)
@click.option("--since", type=_LocalInstant(), help="Only from this date or time.")
@click.option("--until", type=_LocalInstant(closing=True), help="Only up to this time, or to the end of this date.")
@click.option("--include-channels", "channels", is_flag=True, help="Read broadcast channels too.")
@click.option("--include-bots", "bots", is_flag=True, help="Read bots too.")
@extractor_option
@click.option("--no-wait", is_flag=True, help="Return once the events are in the log.")
@dry_run_option
@max_cost_option
@click.option("--batch", is_flag=True, help="Use Anthropic's Message Batches: half the price, and up to a day.")
@space_option
@json_option
def ingest(
    files: Sequence[str],
    extractor: str | None,
    no_wait: bool,
    dry_run: bool,
    max_cost: float | None,
    batch: bool,
    space: str,
    json: bool,
    **choices: Any,
) -> None:
    """Read chat exports or events, and wait until the facts reflect them.

    FILE is from Telegram, WhatsApp, Slack, Discord, ChatGPT or Claude, or is CSV, JSON Lines or a JSON array.
    It may be a zip, a folder, or - for standard input.
    """
    from retold.features.memory import ingest as operation
    from retold.features.memory.earlier import StoredEarlier
    from retold.importers.exports import STDIN, Given, read_exports
    from retold.importers.reading import Reading
    from retold.streams.stages.extraction.outcomes import NothingRead

    if no_wait and (batch or max_cost is not None):
        raise click.UsageError("--batch and --max-cost need this command to do the reading, so not --no-wait")
    wanted, tally = _checked(ImportOptions(**choices)), Tally(complain)
    given: list[Given] = [(STDIN, sys.stdin.buffer) if name == "-" else (_shown(name), Path(name)) for name in files]
    if not any(name == "-" or Path(name).exists() for name in files):
        raise InvalidInput(f"{files[0]}: no such file")
    options = operation.IngestOptions(space, choices["zone"], extractor, not no_wait, max_cost, batch)
    system, rejections, nothing_read = open_system(), _Rejections(), None
    with progress_bars() as bars:
        reading = Reading(wanted, tally, StoredEarlier(system.database, space))
        arrivals = read_exports(given, reading, partial(bars.report, "bytes to read"))
        if dry_run:
            from retold.features.memory.estimate import estimate_ingest

            estimate = estimate_ingest(system, arrivals, options, rejections)
        else:
            try:
                done = operation.ingest(system, arrivals, options, rejections, bars.report).including(tally)
            except NothingRead as error:
                done, nothing_read = cast("Ingested", error.summary).including(tally), error
    if dry_run:
        answer(json, estimate, str(estimate))
        sys.exit(1 if rejections.count or tally.failures else 0)
    answer(json, done, _summary(done))
    if done.rejected:
        complain(f"{counted(done.rejected, 'event')} went to dead letters; see `retold dead-letters`")
    if done.failed:
        complain(str(nothing_read or unreadable(done.failed)))
    if done.paused:
        complain(f"Paused with {counted(done.waiting or 0, 'message')} unread: {done.paused}; run this again to go on")
    sys.exit(1 if done.rejected or done.paused or done.failures or nothing_read else 0)


def unreadable(failed: int) -> str:
    return f"The extractor failed on {counted(failed, 'message')}; see `retold dead-letters`"


class _Rejections:
    count = 0

    def __call__(self, location: str, reason: str) -> None:
        self.count += 1
        if self.count <= _NAMED_REJECTIONS:
            complain(f"{location}: {reason}")


def _checked(options: ImportOptions) -> ImportOptions:
    if options.chat_id is not None and not 0 < len(options.chat_id.strip()) <= 256:
        raise click.BadParameter("an id has 1 to 256 characters", param_hint="--chat-id")
    if not all(0 < len(name.strip()) <= 100 for name in options.me):
        raise click.BadParameter("a name has 1 to 100 characters", param_hint="--me")
    since, until = options.since, options.until
    if since and until and bool(since.tzinfo) == bool(until.tzinfo) and since > until:
        raise click.UsageError("--since is after --until")
    return options


def _shown(name: str) -> str:
    """A file's name goes into dead letters, whatever bytes it has."""
    return os.fsencode(name).decode(errors="replace")


def _summary(done: "Ingested") -> str:
    parts = [f"{done.accepted:,} accepted", counted(done.duplicates, "duplicate"), f"{done.rejected:,} rejected"]
    parts += [f"{done.erased:,} left out because they were erased"] * bool(done.erased)
    if done.skipped:
        kinds = ", ".join(f"{number:,} {_SKIPPED.get(kind, kind)}" for kind, number in sorted(done.skipped.items()))
        parts.append(f"{sum(done.skipped.values()):,} skipped ({kinds})")
    parts += [f"{done.failed:,} not read"] * bool(done.failed)
    return ", ".join(parts + [f"${done.cost:.4f} spent"] * bool(done.cost))


@click.command()
@json_option
def demo(json: bool) -> None:
    """Read a sample group chat into the space "demo", and show one person's profile."""
    from importlib.resources import files

    from retold.features.memory import ingest as operation
    from retold.features.memory.profile import profile
    from retold.importers.json_lines import read_json_lines

    system = open_system()
    with (files("retold") / "demo.jsonl").open("rb") as file, progress_bars() as bars:
        arrivals = read_json_lines(file, "demo.jsonl")  # type: ignore[arg-type]
        done = operation.ingest(
            system, arrivals, operation.IngestOptions("demo", extractor="local"), report=bars.report
        )
    found = profile(system, "demo", "Ivan Petrov")
    answer(json, found, f"Read a group chat of {done.accepted + done.duplicates} messages.", "", *profile_lines(found))
    complain("")
    complain("Next:  retold show Masha --space demo")
    complain("       retold show Ivan --space demo --as-of 2023-06-01")
    complain("       retold sql 'SELECT name, company, position, city FROM people'")
    complain("       retold stop    (ends the embedded database)")


COMMANDS = (ingest, demo)
