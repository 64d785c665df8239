"""Commands that take events in: `ingest` and `demo`."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from retold.cli.memory_text import profile_lines
from retold.cli.options import (
    Instant,
    Text,
    command,
    dry_run_option,
    extractor_option,
    max_cost_option,
    perform,
    space_option,
)
from retold.cli.output import answer, complain, counted
from retold.importers.options import DateOrder, Format, ImportOptions, Tally
from retold.schemas.errors import InvalidInput

if TYPE_CHECKING:
    from retold.features.memory.ingest import Ingested

_NAMED_REJECTIONS = 100
_SKIPPED = {
    "bot": "from bots: see --include-bots",
    "channel": "from channels: see --include-channels",
    "bulk": "bulk mail: see --include-channels",
    "other_chat": "from other chats",
    "unmapped": "for which the source gives no event",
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


@command(extractor_option, dry_run_option, max_cost_option, space_option)
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False))
@click.option("--format", type=click.Choice(get_args(Format)), help="By default, told from the content.")
@click.option("--source", type=Text(), metavar="NAME", help="Map its JSON records as this source of RETOLD_SOURCES.")
@click.option("--encoding", callback=_encoding, metavar="NAME", help="By default, told from the content.")
@click.option("--tz", "zone", callback=_zone, metavar="ZONE", help="For times with no offset.  [default: UTC]")
@click.option("--date-order", type=click.Choice(get_args(DateOrder)), help="For dates such as 03/04/25.")
@click.option("--me", multiple=True, type=Text(), metavar="NAME", help="The owner. Repeat it to add other names.")
@click.option("--chat-id", type=Text(), metavar="ID", help="Store the chat under this id.")
@click.option("--chat", "chats", multiple=True, type=Text(), metavar="NAME", help="Only these chats, by name or id.")
@click.option("--since", type=_LocalInstant(), help="Only from this date or time.")
@click.option("--until", type=_LocalInstant(closing=True), help="Only up to this time, or to the end of this date.")
@click.option("--meeting-start", type=_LocalInstant(), help="For a transcript or a Zoom chat with no date.")
@click.option("--include-channels", "channels", is_flag=True, help="Read broadcast channels and bulk mail too.")
@click.option("--include-bots", "bots", is_flag=True, help="Read bots too.")
@click.option("--newest", is_flag=True, help="This is the newest export: take its text of edited messages.")
@click.option("--no-wait", is_flag=True, help="Return once the events are in the log.")
@click.option("--batch", is_flag=True, help="Use Anthropic's Message Batches: half the price, and up to a day.")
def ingest(
    files: Sequence[str], no_wait: bool, dry_run: bool, batch: bool, space: str, json: bool, **flags: Any
) -> None:
    """Read chat exports or events, and wait until the facts reflect them.

    FILE is from Telegram, WhatsApp, Slack, Discord, ChatGPT, Claude, Messenger, Instagram, Signal, iMazing or Zoom,
    or is mbox, .eml, WebVTT, vCard, CSV, JSON Lines or a JSON array.
    It may be a zip, a folder, or - for standard input.
    """
    from retold.features.memory.imports import ingest_files
    from retold.features.memory.ingest import Ingested, IngestOptions, NothingRead
    from retold.importers.exports import STDIN, Given

    extractor, max_cost = flags.pop("extractor"), flags.pop("max_cost")
    if (source := flags.pop("source")) and any(flags[name] for name in flags.keys() - {"encoding", "zone"}):
        raise click.UsageError("with --source the mapping chooses: of the options for exports, use --encoding and --tz")
    if no_wait and (batch or max_cost is not None):
        raise click.UsageError("--batch and --max-cost need this command to do the reading, so not --no-wait")
    wanted, tally = _checked(ImportOptions(**flags)), Tally(complain)
    given: list[Given] = [(STDIN, sys.stdin.buffer) if name == "-" else (_shown(name), Path(name)) for name in files]
    if not any(name == "-" or Path(name).exists() for name in files):
        raise InvalidInput(f"{files[0]}: no such file")
    options = IngestOptions(space, flags["zone"], extractor, not no_wait, max_cost, batch)
    rejections, nothing_read = _Rejections(), None
    try:
        done = perform(ingest_files, space, given, wanted, options, tally, rejections, dry_run=dry_run, source=source)
    except NothingRead as error:
        done, nothing_read = error.summary, error
    if not isinstance(done, Ingested):
        answer(json, done, str(done))
        sys.exit(1 if rejections.count or tally.failures else 0)
    done = done.including(tally)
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


@command()
def demo(json: bool) -> None:
    """Read a sample group chat into the space "demo", and show one person's profile."""
    from retold.features.memory.imports import ingest_demo
    from retold.features.memory.people import profile

    done = perform(ingest_demo, "demo")
    found = perform(profile, "demo", "Ivan Petrov")
    answer(json, found, f"Read a group chat of {done.accepted + done.duplicates} messages.", "", *profile_lines(found))
    retold = _program()
    complain("")
    complain(f"Next:  {retold} show Masha --space demo")
    complain(f"       {retold} show Ivan --space demo --as-of 2023-06-01")
    complain(f"       {retold} sql 'SELECT name, company, position, city FROM people'")
    complain(f"       {retold} stop    (ends the embedded database)")


def _program() -> str:
    """What to type to run this program again. After `make demo`, it is not on the shell's PATH."""
    called, found = Path(sys.argv[0]), shutil.which("retold")
    return "retold" if called.name != "retold" or (found and called.samefile(found)) else shlex.quote(str(called))


COMMANDS = (ingest, demo)
