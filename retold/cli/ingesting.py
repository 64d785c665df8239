"""Commands that take events in: `ingest` and `demo`."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from retold.cli.options import dry_run_option, extractor_option, json_option, max_cost_option, open_system, space_option
from retold.cli.output import Bars, answer, complain, counted, progress_bars
from retold.cli.profile_text import profile_lines
from retold.schemas.errors import InvalidInput

if TYPE_CHECKING:
    from retold.operations.ingest import Ingested
    from retold.streams.intake import Arrival

_NAMED_REJECTIONS = 100


def _zone(context: click.Context, parameter: click.Parameter, name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter(f"{name!r} is not a time zone; use a name such as Europe/Berlin") from None


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False))
@click.option("--format", "format_", type=click.Choice(["jsonl"]), help="By default, told from the content.")
@click.option("--tz", callback=_zone, metavar="ZONE", help="For times with no offset.  [default: UTC]")
@extractor_option
@click.option("--no-wait", is_flag=True, help="Return once the events are in the log.")
@dry_run_option
@max_cost_option
@click.option("--batch", is_flag=True, help="Use Anthropic's Message Batches: half the price, and up to a day.")
@space_option
@json_option
def ingest(
    files: Sequence[str],
    format_: str | None,
    tz: ZoneInfo | None,
    extractor: str | None,
    no_wait: bool,
    dry_run: bool,
    max_cost: float | None,
    batch: bool,
    space: str,
    json: bool,
) -> None:
    """Append events, and wait until the facts reflect them. FILE may be - for standard input."""
    from retold.operations import ingest as operation

    if no_wait and (batch or max_cost is not None):
        raise click.UsageError("--batch and --max-cost need this command to do the reading, so not --no-wait")
    for name in files:
        if name != "-" and not Path(name).exists():
            raise InvalidInput(f"{name}: no such file")
    options = operation.IngestOptions(space, tz, extractor, not no_wait, max_cost, batch)
    system, rejections = open_system(), _Rejections()
    with progress_bars() as bars:
        if dry_run:
            from retold.operations.estimate import estimate_ingest

            estimate = estimate_ingest(system, _arrivals(files, bars), options, rejections)
        else:
            done = operation.ingest(system, _arrivals(files, bars), options, rejections, bars.report)
    if dry_run:
        answer(json, estimate, str(estimate))
        sys.exit(1 if rejections.count else 0)
    answer(json, done, _summary(done))
    if done.rejected:
        complain(f"{counted(done.rejected, 'event')} went to dead letters; see `retold dead-letters`")
    if done.paused:
        complain(f"Paused with {counted(done.waiting or 0, 'message')} unread: {done.paused}; run this again to go on")
    sys.exit(1 if done.rejected or done.paused else 0)


class _Rejections:
    count = 0

    def __call__(self, location: str, reason: str) -> None:
        self.count += 1
        if self.count <= _NAMED_REJECTIONS:
            complain(f"{location}: {reason}")


def _arrivals(files: Sequence[str], bars: Bars) -> Iterator["Arrival"]:
    from retold.importers.json_lines import read_json_lines

    for name in files:
        try:
            with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
                size = Path(name).stat().st_size if name != "-" and file.seekable() else 0
                for number, arrival in enumerate(read_json_lines(file, "stdin" if name == "-" else name)):
                    if size and number % 500 == 0:
                        bars.report("bytes to read", size - file.tell())
                    yield arrival
        except OSError as error:
            raise InvalidInput(f"{name}: {error.strerror}") from None
        bars.report("bytes to read", 0)


def _summary(done: "Ingested") -> str:
    parts = [f"{done.accepted:,} accepted", counted(done.duplicates, "duplicate"), f"{done.rejected:,} rejected"]
    parts += [f"{done.erased:,} left out because they were erased"] * bool(done.erased)
    return ", ".join(parts + [f"${done.cost:.4f} spent"] * bool(done.cost))


@click.command()
@json_option
def demo(json: bool) -> None:
    """Read a sample group chat into the space "demo", and show one person's profile."""
    from importlib.resources import files

    from retold.importers.json_lines import read_json_lines
    from retold.operations import ingest as operation
    from retold.operations.profile import profile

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
