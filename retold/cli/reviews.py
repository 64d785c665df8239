"""Commands for a person's decisions: `review`, `set`, `rename`, `merge`, `merged` and `unmerge`."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from retold.cli.memory_text import quote_line
from retold.cli.options import Text, command, json_option, perform, space_option
from retold.cli.output import answer, table

if TYPE_CHECKING:
    from retold.features.memory.reviews import Review

KINDS = ("conflict", "pending_entity", "duplicate", "unclear_subject", "unplaced_verdict")


def partial_date(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    from retold.schemas.dates import Moment

    try:
        if value is None or (re.fullmatch(r"[0-9]{4}(-[0-9]{2}){0,2}", value) and Moment.of(value)):
            return value
    except ValueError:
        pass
    raise click.BadParameter(f"{value!r} is not a date; write 2025, 2025-03 or 2025-03-04")


kind_option = click.option("--kind", type=click.Choice(KINDS), help="Only reviews of this kind.")
limit_option = click.option("--limit", type=click.IntRange(min=1), default=50, show_default=True)


@click.group(invoke_without_command=True)
@kind_option
@limit_option
@space_option
@json_option
@click.pass_context
def review(context: click.Context, /, **options: Any) -> None:
    """List the questions that wait for a person, answer one, or replace, reject or end a fact or a relation."""
    context.default_map = dict.fromkeys(review.commands, options)  # the options may stand before the subcommand
    if context.invoked_subcommand is None:
        context.invoke(list_, **options)


@command(kind_option, limit_option, space_option, name="list")
def list_(kind: Any, limit: int, space: str, json: bool) -> None:
    """List the open reviews, with their quotes."""
    from retold.features.memory.reviews import count_reviews, list_reviews

    found, total = perform(list_reviews, space, kind, limit=limit).items, perform(count_reviews, space, kind)
    last = f"{total:,} open{f', {len(found)} shown' * (total > len(found))}. Answer with `retold review resolve ID`."
    lines = (line for one in found for line in _review_lines(one))
    answer(json, found, *lines, last if total else "No open reviews.")


def _review_lines(one: "Review") -> Iterator[str]:
    from retold.features.memory.reviews import ANSWERS

    about = [one.entity.name if one.entity else None, one.predicate, one.value]
    yield f"{one.review_id}  {one.kind}  {', '.join(filter(None, about))}"
    for fact in one.facts:
        yield f"    {fact.value}  ({'current' if fact.current else 'disputed'}, {fact.confidence:.0%}, {fact.source})"
        yield from (f"        {quote_line(quote)}" for quote in fact.quotes)
    yield from (f"    {quote_line(quote)}" for quote in one.quotes)
    yield from (f"    may be {entity.name} ({entity.entity_id})" for entity in one.candidates)
    yield from (f"    answer: {ANSWERS[one.kind]}", "")


@command(space_option)
@click.argument("review_id", metavar="ID", type=Text())
@click.option("--keep", type=Text(), metavar="VALUE", help="Conflict: the right value, or its fact's id.")
@click.option("--is", "entity", type=Text(), metavar="NAME", help="Pending entity or unclear subject: who it is.")
@click.option("--confirm", is_flag=True, help="Pending entity: it is someone new.")
@click.option("--name", type=Text(), help="With --confirm: their proper name.")
@click.option("--same", is_flag=True, help="Duplicate: merge them.")
@click.option("--distinct", is_flag=True, help="Duplicate: keep them apart.")
@click.option("--reject", is_flag=True, help="Pending entity or unclear subject: drop what was said.")
@click.option("--dismiss", is_flag=True, help="Close the review, and change nothing.")
def resolve(review_id: str, space: str, json: bool, **given: Any) -> None:
    """Answer a review."""
    from retold.features.memory import reviews

    if len({"confirm" if name == "name" else name for name, value in given.items() if value}) != 1:
        raise click.UsageError("give one answer; `retold review` shows those that each review takes")
    answer(json, perform(reviews.resolve_review, space, review_id, **given), "Resolved.")


@command(space_option)
@click.argument("row_id", metavar="ID", type=Text())
def reject(row_id: str, space: str, json: bool) -> None:
    """Reject a fact or a relation. It will not come back from the same evidence."""
    from retold.features.memory import corrections

    answer(json, perform(corrections.reject_fact, space, row_id), "Rejected.")


@command(space_option)
@click.argument("row_id", metavar="ID", type=Text())
@click.option("--on", callback=partial_date, metavar="DATE", help="When it ended.  [default: now]")
@click.option("--member", type=Text(), metavar="NAME", help="Only this member leaves the relation.")
def end(row_id: str, on: str | None, member: str | None, space: str, json: bool) -> None:
    """End a fact or a relation that was true once."""
    from retold.features.memory import corrections

    answer(json, perform(corrections.end_relation, space, row_id, on=on, member=member), "Ended.")


@command(space_option)
@click.argument("fact_id", metavar="ID", type=Text())
@click.option("--value", type=Text(), help="The right value.")
@click.option("--from", "valid_from", callback=partial_date, metavar="DATE", help="When it began.")
@click.option("--until", "valid_until", callback=partial_date, metavar="DATE", help="When it ended.")
@click.option("--reopen", is_flag=True, help="Take its end away: it still holds.")
def replace(fact_id: str, space: str, json: bool, **given: Any) -> None:
    """Correct the value or the dates of one fact, past or present. What is not given stays."""
    from retold.features.memory import corrections

    if not any(given.values()) or (given["valid_until"] and given["reopen"]):
        raise click.UsageError("give what to change: --value, --from, and --until or --reopen")
    answer(json, perform(corrections.replace_fact, space, fact_id, **given), "Replaced.")


@command(space_option, name="set", dashes=True)  # a birthday may be --03-15
@click.argument("name", type=Text())
@click.argument("predicate", type=Text())
@click.argument("value", type=Text())
@click.option("--from", "since", callback=partial_date, metavar="DATE", help="Since when it holds.  [default: now]")
@click.option("--also", is_flag=True, help="Add it beside the current value.")
def set_(name: str, predicate: str, value: str, since: str | None, also: bool, space: str, json: bool) -> None:
    """State a fact by hand. It outlives any reprocessing."""
    from retold.features.memory import corrections

    if re.match(r"--?[a-z]", value):
        raise click.NoSuchOption(value)
    answer(json, perform(corrections.set_fact, space, name, predicate, value, valid_from=since, also=also), "Set.")


@command(space_option)
@click.argument("name", type=Text())
@click.argument("new_name", type=Text())
def rename(name: str, new_name: str, space: str, json: bool) -> None:
    """Give a person their proper name. It outlives their later messages, and the old one still finds them."""
    from retold.features.memory import merges

    answer(json, perform(merges.confirm_entity, space, name, new_name), "Renamed.")


@command(space_option)
@click.argument("a", type=Text())
@click.argument("b", type=Text())
def merge(a: str, b: str, space: str, json: bool) -> None:
    """Say that A and B are one. B's name and id stay, unless only A has a producer's id, as senders do."""
    from retold.features.memory import merges

    answer(json, perform(merges.merge, space, a, b), "Merged.")


@command(limit_option, space_option)
@click.argument("name", type=Text())
def merged(name: str, limit: int, space: str, json: bool) -> None:
    """List who was merged into someone, each with the id that `retold unmerge` takes."""
    from retold.features.memory import merges

    page = perform(merges.list_merged, space, name, limit=limit)
    rows = [(one.entity_id, one.name, one.producer_id or "", one.merged_into_name) for one in page.items]
    lines = table(("id", "name", "producer's id", "merged into"), rows) if rows else ["Nobody is merged into them."]
    answer(json, page.items, *lines, *["There are more: raise --limit."] * bool(page.next_cursor))


@command(space_option)
@click.argument("a", type=Text())
@click.argument("b", type=Text(), required=False)
def unmerge(a: str, b: str | None, space: str, json: bool) -> None:
    """Undo a merge, by the name or the id that A had. Each fact goes back to its own mention."""
    from retold.features.memory import merges

    answer(json, perform(merges.unmerge, space, a, b), "Parted.")


for subcommand in (list_, resolve, replace, reject, end):
    review.add_command(subcommand)
COMMANDS = (review, set_, rename, merge, merged, unmerge)
