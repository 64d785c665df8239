"""Commands on extraction runs: `reprocess`, `diff`, `promote` and `runs`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import click

from retold.cli import options
from retold.cli.ingest import unreadable
from retold.cli.memory_text import quote_line
from retold.cli.options import (
    Instant,
    Space,
    Text,
    any_space_option,
    command,
    json_option,
    max_cost_option,
    perform,
)
from retold.cli.output import answer, complain, counted, table

if TYPE_CHECKING:
    from retold.features.admin.diff import Diff, Side
    from retold.features.admin.runs import Progress


@command(options.ontology_option, options.dry_run_option, max_cost_option)
@options.extractor_option
@options.model_option
@click.option("--space", "spaces", type=Space(), multiple=True, help="Only these spaces.  [default: all]")
@click.option("--chat", "chats", type=Text(), multiple=True, help="Only these chats.")
@click.option("--since", type=Instant(), help="Only messages from this date on.")
@click.option("--until", type=Instant(closing=True), help="Only messages up to and on this date.")
@click.option("--name", type=Text(), help="A name for the run, which stands for its id.")
@click.option("--resume", type=Text(), metavar="RUN", help="Go on with this run, as it was started.")
def reprocess(json: bool, until: datetime | None, **flags: Any) -> None:
    """Read history again as a new run, while the live one keeps serving. The same command resumes it."""
    from retold.features.admin.runs import Progress, reprocess_spaces

    with _reporting_failure(json):
        done = perform(reprocess_spaces, None, until=until and until + timedelta.resolution, **flags)
    if not isinstance(done, Progress):
        return answer(json, done, str(done))
    return _report(done, json, f"Next: retold diff {done.run}")


@contextmanager
def _reporting_failure(json: bool) -> Iterator[None]:
    """A run that read nothing still has a name and a cost."""
    from retold.features.memory.ingest import NothingRead

    try:
        yield
    except NothingRead as error:
        answer(json, error.summary, _summary(error.summary))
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


@command(any_space_option, max_cost_option)
@click.argument("run", type=Text())
def promote(run: str, space: str | None, max_cost: float | None, json: bool) -> None:
    """Catch RUN up on new messages, and make it the live one. Promoting the old run is the rollback."""
    from retold.features.admin.runs import promote_run

    with _reporting_failure(json):
        done = perform(promote_run, space, run, max_cost=max_cost)
    live = f"It is now live in {counted(done.spaces, 'space')}." if done.spaces else "It was live already."
    _report(done, json, live)


@command(any_space_option)
@click.argument("run", type=Text())
def diff(run: str, space: str | None, json: bool) -> None:
    """Show what promoting RUN would add, lose and change, and where it disagrees with a person."""
    from retold.features.admin.diff import diff_run

    found = perform(diff_run, space, run)
    answer(json, found, *_diff_lines(found))
    if found.unread:
        complain(f"warning: the run has {counted(found.unread, 'message')} left: retold reprocess --resume {run}")


def _diff_lines(found: "Diff") -> Iterator[str]:
    for sign, sides in (("+", found.added), ("-", found.lost), ("?", found.unconfirmed)):
        yield from (line for side in sides for line in _side_lines(sign, side))
    for change in found.changed:
        yield from (*_side_lines("<", change.before), *_side_lines(">", change.after))
    for disagreement in found.disagreements:
        said = " ".join(filter(None, (disagreement.topic, disagreement.value)))
        yield f"! [{disagreement.space}] {disagreement.about}: {said} ({disagreement.reason})"
        yield from (f"      {quote_line(quote)}" for quote in disagreement.quotes)
    yield (
        f"{len(found.added):,} added (+), {len(found.lost):,} lost (-), {len(found.changed):,} changed (< >),"
        f" {len(found.disagreements):,} against a person's decision (!)"
    ) + f", {len(found.unconfirmed):,} from messages that the run has yet to read (?)" * bool(found.unconfirmed)


def _side_lines(sign: str, side: "Side") -> Iterator[str]:
    notes = [side.valid_from and f"from {side.valid_from}", side.valid_until and f"until {side.valid_until}"]
    noted = ", ".join(filter(None, [*notes, side.status, side.date, "disputed" * side.disputed]))
    yield f"{sign} [{side.space}] {side.about}: {side.topic} {side.value or ''}".rstrip() + f" ({noted})" * bool(noted)
    yield from (f"      {quote_line(quote)}" for quote in side.quotes[:3])


@click.group(invoke_without_command=True)
@any_space_option
@json_option
@click.pass_context
def runs(context: click.Context, /, space: str | None, json: bool) -> None:
    """List the extraction runs, or name or delete one."""
    from retold.features.admin.runs import list_runs

    context.default_map = {name: {"space": space, "json": json} for name in runs.commands}
    if context.invoked_subcommand:
        return
    found = sorted(perform(list_runs, space, limit=sys.maxsize).items, key=lambda run: run.space)
    columns = ("space", "run", "name", "status", "extractor", "model", "messages", "failed", "started_at")
    answer(json, found, *table(columns, [[getattr(run, name) for name in columns] for run in found]))


@command(any_space_option)
@click.argument("run", type=Text())
@click.argument("new_name", metavar="[NAME]", type=Text(), required=False)
def name(run: str, new_name: str | None, space: str | None, json: bool) -> None:
    """Give RUN a name that stands for its id, or with no NAME take its name away."""
    from retold.features.admin.runs import name_run

    done = perform(name_run, space, run, new_name)
    answer(json, done, f"{done.run} is now called {new_name}." if new_name else f"{done.run} has no name now.")


@command(any_space_option)
@click.argument("run", type=Text())
def delete(run: str, space: str | None, json: bool) -> None:
    """Delete a RUN that is not live, with its unread messages and dead letters. No fact changes."""
    from retold.features.admin.runs import delete_run

    done = perform(delete_run, space, run)
    answer(json, done, f"Deleted {done.run} in {counted(done.spaces, 'space')}.")


runs.add_command(name)
runs.add_command(delete)

COMMANDS = (reprocess, diff, promote, runs)
