"""Commands on extraction runs: `reprocess`, `diff`, `promote` and `runs`."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click

from retold.cli import options
from retold.cli.ingest import unreadable
from retold.cli.options import Instant, Space, Text, any_space_option, json_option, max_cost_option, open_system
from retold.cli.output import answer, complain, counted, progress_bars, table
from retold.cli.profile_text import quote_line

if TYPE_CHECKING:
    from retold.features.admin.diff import Diff, Side
    from retold.features.admin.runs import Progress


@click.command()
@options.extractor_option
@options.model_option
@options.ontology_option
@click.option("--space", "spaces", type=Space(), multiple=True, help="Only these spaces.  [default: all]")
@click.option("--chat", "chats", type=Text(), multiple=True, help="Only these chats.")
@click.option("--since", type=Instant(), help="Only messages from this date on.")
@click.option("--until", type=Instant(closing=True), help="Only messages up to and on this date.")
@click.option("--resume", type=Text(), metavar="RUN", help="Go on with this run, as it was started.")
@options.dry_run_option
@max_cost_option
@json_option
def reprocess(
    extractor: str | None,
    model: str | None,
    ontology: Path | None,
    spaces: Sequence[str],
    chats: Sequence[str],
    since: datetime | None,
    until: datetime | None,
    resume: str | None,
    dry_run: bool,
    max_cost: float | None,
    json: bool,
) -> None:
    """Read history again as a new run, while the live one keeps serving. The same command resumes it."""
    from retold.features.admin import runs as operation
    from retold.features.memory.ontology import read_ontology
    from retold.streams.admin.runs import Plan

    system, own = open_system(), read_ontology(ontology) if ontology else None
    end = until and until + timedelta.resolution
    plan = Plan(extractor or system.settings.extractor, model, own, spaces, chats, since, end)
    if dry_run:
        estimate = operation.estimate(system, plan, resume)
        return answer(json, estimate, str(estimate))
    with _reporting_failure(json), progress_bars() as bars:
        done = operation.reprocess(system, plan, resume, max_cost, bars.report)
    return _report(done, json, f"Next: retold diff {done.run}")


@contextmanager
def _reporting_failure(json: bool) -> Iterator[None]:
    """A run that read nothing still has a name and a cost."""
    from retold.streams.stages.extraction.outcomes import NothingRead

    try:
        yield
    except NothingRead as error:
        answer(json, error.summary, _summary(cast("Progress", error.summary)))
        complain(str(error))
        sys.exit(1)


def _summary(done: "Progress") -> str:
    cost = f" for ${done.cost:.4f}" * bool(done.cost)
    return f"{done.run} read {counted(done.messages, 'message')}{cost}."


def _report(done: "Progress", json: bool, then: str) -> None:
    answer(json, done, _summary(done), *[then] * (not done.paused))
    if done.failed:
        complain(unreadable(done.failed))
    for warning in done.warnings:
        complain(f"warning: {warning}")
    if done.paused:
        complain(f"Paused with {counted(done.waiting, 'message')} unread: {done.paused}; run this again to go on")
        sys.exit(1)


@click.command()
@click.argument("run", type=Text())
@any_space_option
@max_cost_option
@json_option
def promote(run: str, space: str | None, max_cost: float | None, json: bool) -> None:
    """Catch RUN up on new messages, and make it the live one. Promoting the old run is the rollback."""
    from retold.features.admin import runs as operation

    with _reporting_failure(json), progress_bars() as bars:
        done = operation.promote(open_system(), run, space, max_cost, bars.report)
    _report(
        done, json, f"It is now live in {counted(done.spaces, 'space')}." if done.spaces else "It was live already."
    )


@click.command()
@click.argument("run", type=Text())
@any_space_option
@json_option
def diff(run: str, space: str | None, json: bool) -> None:
    """Show what promoting RUN would add, lose and change, and where it disagrees with a person."""
    from retold.features.admin import diff as operation

    found = operation.diff(open_system(), run, space)
    answer(json, found, *_diff_lines(found))
    if found.unread:
        complain(f"warning: the run has {counted(found.unread, 'message')} left: retold reprocess --resume {run}")


def _diff_lines(found: "Diff") -> Iterator[str]:
    for sign, sides in (("+", found.added), ("-", found.lost), ("?", found.unconfirmed)):
        yield from (line for side in sides for line in _side_lines(sign, side))
    for change in found.changed:
        yield from (*_side_lines("<", change.before), *_side_lines(">", change.after))
    for each in found.disagreements:
        yield f"! [{each.space}] {each.about}: {' '.join(filter(None, (each.topic, each.value)))} ({each.reason})"
        yield from (f"      {quote_line(quote)}" for quote in each.quotes)
    yield (
        f"{len(found.added):,} added (+), {len(found.lost):,} lost (-), {len(found.changed):,} changed (< >),"
        f" {len(found.disagreements):,} against a person's decision (!)"
    ) + f", {len(found.unconfirmed):,} from messages that the run has yet to read (?)" * bool(found.unconfirmed)


def _side_lines(sign: str, side: "Side") -> Iterator[str]:
    notes = [side.valid_from and f"from {side.valid_from}", side.valid_until and f"until {side.valid_until}"]
    noted = ", ".join(filter(None, [*notes, "disputed" * side.disputed]))
    yield f"{sign} [{side.space}] {side.about}: {side.topic} {side.value or ''}".rstrip() + f" ({noted})" * bool(noted)
    yield from (f"      {quote_line(quote)}" for quote in side.quotes[:3])


@click.command()
@any_space_option
@json_option
def runs(space: str | None, json: bool) -> None:
    """List the extraction runs."""
    from retold.features.admin.runs import RunSummary, listed

    found = listed(open_system(), space)
    answer(json, found, *table(list(RunSummary.model_fields), [list(vars(each).values()) for each in found]))


COMMANDS = (reprocess, diff, promote, runs)
