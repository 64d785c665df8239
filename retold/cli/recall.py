"""Commands that ask the memory: `recall`, `context`, `brief` and `ask`; and `embed` and `consolidate`."""

from datetime import datetime, timedelta
from typing import IO, Any

import click

from retold.cli.memory_text import answer_lines, brief_lines, recalled_lines
from retold.cli.options import (
    Instant,
    Text,
    command,
    max_cost_option,
    metadata_option,
    perform,
    space_option,
    user_option,
)
from retold.cli.output import Progress, answer, counted

as_of_option = click.option("--as-of", type=Instant(closing=True), help="Nothing said later. A date means its end.")
all_chats_option = click.option("--all-chats", is_flag=True, help="Read the whole space, others' private chats too.")


@command(user_option, metadata_option, as_of_option, space_option)
@click.argument("query", type=Text(), required=False)
@click.option("--queries", type=click.File("rb"), help="JSON Lines of {space, query}, answered as an array.")
@click.option("-k", type=click.IntRange(1, 1000), default=10, show_default=True, help="At most so many of each.")
@click.option("--entity", type=Text(), metavar="NAME", help="Only what they sent, and what is about them.")
@click.option("--chat", "chats", type=Text(), multiple=True, help="Only these chats.")
@click.option("--since", type=Instant(), help="Only what was said from this date on.")
@click.option("--until", type=Instant(closing=True), help="Only what was said up to and on this date.")
@click.option(
    "--keyword-weight",
    "keyword_share",
    type=click.FloatRange(0, 1),
    help="1: keywords alone. 0: meaning alone.  [default: 0.5]",
)
def recall(query: str | None, queries: IO[bytes] | None, space: str, json: bool, **flags: Any) -> None:
    """Find the messages, facts and items that bear on a query, best first."""
    from retold.evaluation.questions import read_questions
    from retold.features.memory import search

    if (query is None) == (queries is None):
        raise click.UsageError("give a QUERY, or --queries FILE")
    asked = [(one.space, one.query) for one in read_questions(queries, space)] if queries else [(space, query or "")]
    if flags["until"]:
        flags["until"] += timedelta.resolution  # the flag includes its last instant, and the operation does not
    if flags["keyword_share"] != 1:
        perform(search.mend_embeddings, None if queries else space)
    results = []
    with Progress() as progress:
        for in_space, text in asked:
            results.append(perform(search.recall, in_space, text, **flags))
            progress.report("queries", len(asked) - len(results))
    if queries:
        pairs = () if json else zip(asked, results, strict=True)
        answer(json, results, *(line for (_, text), one in pairs for line in (f"? {text}", *recalled_lines(one), "")))
    else:
        answer(json, results[0], *recalled_lines(results[0]))


@command(user_option, all_chats_option, space_option)
@click.argument("name", type=Text(), required=False)
@click.option("--query", type=Text(), help="Add the messages and facts that bear on it.")
@click.option("--max-tokens", type=click.IntRange(50, 100_000), default=1000, show_default=True)
def context(name: str | None, query: str | None, space: str, json: bool, **flags: Any) -> None:
    """Print what an assistant should know of someone, ready for a prompt.

    It comes only from the chats in which they have written, and from what producers have stated.
    Without --all-chats, NAME is exact: their id as a sender or an entity, their whole name or their @handle.
    """
    from retold.features.memory import search

    if (name is None) == (flags["user_id"] is None) or (flags["all_chats"] and not name):
        raise click.UsageError("give either --user-id, or a NAME; --all-chats goes only with a NAME")
    if query:
        perform(search.mend_embeddings, space)
    found = perform(search.context, space, name, query, **flags)
    answer(json, found, *found.text.split("\n"))


@command(space_option)
@click.argument("name", type=Text())
def brief(name: str, space: str, json: bool) -> None:
    """Before a meeting: what is open, what has changed, what is coming, and who they are."""
    from retold.features.memory.briefs import brief

    found = perform(brief, space, name)
    answer(json, found, *brief_lines(found))


@command(user_option, as_of_option, space_option)
@click.argument("question", type=Text())
def ask(question: str, user_id: str | None, as_of: datetime | None, space: str, json: bool) -> None:
    """Answer a question with the hosted model, citing messages."""
    from retold.features.memory import answers

    found = perform(answers.ask, space, question, user_id=user_id, as_of=as_of)
    answer(json, found, *answer_lines(found))


@command()
def embed(json: bool) -> None:
    """Embed what the model of RETOLD_EMBEDDINGS has not seen. Workers and `ingest` do so by themselves."""
    from retold.features.memory.consolidate import embed

    count = perform(embed, None)
    answer(json, {"embedded": count}, f"Embedded {counted(count, 'text')}.")


@command(max_cost_option)
def consolidate(max_cost: float | None, json: bool) -> None:
    """Write due summaries, propose duplicates, and promote and expire memories. Workers do so by themselves."""
    from retold.features.memory.consolidate import consolidate

    done = perform(consolidate, None, max_cost)
    answer(
        json,
        done,
        f"Summaries written: {done.summaries:,}. Duplicates proposed: {done.duplicates_proposed:,}.",
        f"Work memories promoted: {done.memories_promoted:,}. Expired: {done.memories_expired:,}.",
    )


COMMANDS = (recall, context, brief, ask, embed, consolidate)
