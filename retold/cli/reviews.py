"""Commands for a person's decisions: `review`, `set`, `merge` and `unmerge`."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from retold.cli.options import Text, json_option, open_system, space_option
from retold.cli.output import answer
from retold.cli.profile_text import quote_line

if TYPE_CHECKING:
    from retold.features.memory.reviews import Review
    from retold.features.memory.verdicts import Ruling

KINDS = ("conflict", "pending_entity", "duplicate", "unclear_subject", "unplaced_verdict")


def _date(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    from retold.schemas.dates import Moment

    try:
        if value is None or (re.fullmatch(r"[0-9]{4}(-[0-9]{2}){0,2}", value) and Moment.of(value)):
            return value
    except ValueError:
        pass
    raise click.BadParameter(f"{value!r} is not a date; write 2025, 2025-03 or 2025-03-04")


def _give(space: str, json: bool, ruling: "Ruling", done: str) -> None:
    from retold.features.memory.verdicts import give

    answer(json, {"events": give(open_system(), space, ruling)}, done)


@click.group(invoke_without_command=True)
@click.option("--kind", type=click.Choice(KINDS), help="Only reviews of this kind.")
@click.option("--limit", type=click.IntRange(min=1), default=50, show_default=True)
@space_option
@json_option
@click.pass_context
def review(context: click.Context, /, **options: Any) -> None:
    """List the questions that wait for a person, answer one, or reject or end a fact or a relation."""
    context.default_map = dict.fromkeys(review.commands, options)  # the options may stand before the subcommand
    if context.invoked_subcommand is None:
        context.invoke(list_, **options)


@review.command("list")
@click.option("--kind", type=click.Choice(KINDS), help="Only reviews of this kind.")
@click.option("--limit", type=click.IntRange(min=1), default=50, show_default=True)
@space_option
@json_option
def list_(kind: str | None, limit: int, space: str, json: bool) -> None:
    """List the open reviews, with their quotes."""
    from retold.features.memory.reviews import reviews

    found, total = reviews(open_system(), space, kind, limit)
    last = f"{total:,} open{f', {len(found)} shown' * (total > len(found))}. Answer with `retold review resolve ID`."
    answer(
        json, found, *(line for each in found for line in _review_lines(each)), last if total else "No open reviews."
    )


def _review_lines(one: "Review") -> Iterator[str]:
    from retold.features.memory.reviews import ANSWERS

    about = [one.entity.name if one.entity else None, one.predicate, one.value]
    yield f"{one.review_id}  {one.kind}  {', '.join(filter(None, about))}"
    for fact in one.facts:
        yield f"    {fact.value}  ({'current' if fact.current else 'disputed'}, {fact.confidence:.0%}, {fact.source})"
        yield from (f"        {quote_line(quote)}" for quote in fact.quotes)
    yield from (f"    {quote_line(quote)}" for quote in one.quotes)
    yield from (f"    may be {each.name} ({each.entity_id})" for each in one.candidates)
    yield from (f"    answer: {ANSWERS[one.kind]}", "")


@review.command()
@click.argument("review_id", metavar="ID", type=Text())
@click.option("--keep", type=Text(), metavar="VALUE", help="Conflict: the right value, or its fact's id.")
@click.option("--is", "is_", type=Text(), metavar="NAME", help="Pending entity or unclear subject: who it is.")
@click.option("--confirm", is_flag=True, help="Pending entity: it is someone new.")
@click.option("--name", type=Text(), help="With --confirm: their proper name.")
@click.option("--same", is_flag=True, help="Duplicate: merge them.")
@click.option("--distinct", is_flag=True, help="Duplicate: keep them apart.")
@click.option("--reject", is_flag=True, help="Pending entity or unclear subject: drop what was said.")
@click.option("--dismiss", is_flag=True, help="Close the review, and change nothing.")
@space_option
@json_option
def resolve(review_id: str, space: str, json: bool, **given: Any) -> None:
    """Answer a review."""
    from retold.features.memory import reviews

    if len({"confirm" if name == "name" else name for name, value in given.items() if value}) != 1:
        raise click.UsageError("give one answer; `retold review` shows those that each review takes")
    _give(space, json, lambda bench: reviews.resolve(bench, review_id, reviews.Answer(**given)), "Resolved.")


@review.command()
@click.argument("row_id", metavar="ID", type=Text())
@space_option
@json_option
def reject(row_id: str, space: str, json: bool) -> None:
    """Reject a fact or a relation. It will not come back from the same evidence."""
    _give(space, json, lambda bench: bench.reject(bench.evidence(bench.row(row_id))), "Rejected.")


@review.command()
@click.argument("row_id", metavar="ID", type=Text())
@click.option("--on", callback=_date, metavar="DATE", help="When it ended.  [default: now]")
@click.option("--member", type=Text(), metavar="NAME", help="Only this member leaves the relation.")
@space_option
@json_option
def end(row_id: str, on: str | None, member: str | None, space: str, json: bool) -> None:
    """End a fact or a relation that was true once."""
    _give(space, json, lambda bench: bench.end(row_id, on, member), "Ended.")


@click.command("set", context_settings={"ignore_unknown_options": True})  # a birthday may be --03-15
@click.argument("name", type=Text())
@click.argument("predicate", type=Text())
@click.argument("value", type=Text())
@click.option("--from", "since", callback=_date, metavar="DATE", help="Since when it holds.  [default: now]")
@click.option("--also", is_flag=True, help="Add it beside the current value.")
@space_option
@json_option
def set_(name: str, predicate: str, value: str, since: str | None, also: bool, space: str, json: bool) -> None:
    """State a fact by hand. It outlives any reprocessing."""
    if re.match(r"--?[a-z]", value):
        raise click.NoSuchOption(value)
    _give(space, json, lambda bench: bench.set(name, predicate, value, since, also), "Set.")


@click.command()
@click.argument("a", type=Text())
@click.argument("b", type=Text())
@space_option
@json_option
def merge(a: str, b: str, space: str, json: bool) -> None:
    """Say that A and B are one. B's name and id stay, unless only A is a sender or was stated."""
    _give(space, json, lambda bench: bench.merge(bench.entity(a), bench.entity(b)), "Merged.")


@click.command()
@click.argument("a", type=Text())
@click.argument("b", type=Text(), required=False)
@space_option
@json_option
def unmerge(a: str, b: str | None, space: str, json: bool) -> None:
    """Undo a merge, by the name or the id that A had. Each fact goes back to its own mention."""
    _give(space, json, lambda bench: bench.unmerge(a, b), "Parted.")


COMMANDS = (review, set_, merge, unmerge)
