"""Commands that ask the memory: `recall`, `context`, `brief` and `ask`; and `embed` and `consolidate`."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import IO, TYPE_CHECKING

import click

from retold.cli.options import Instant, Text, json_option, max_cost_option, open_system, space_option
from retold.cli.output import answer, counted, progress_bars
from retold.cli.recall_text import answer_lines, brief_lines, recalled_lines
from retold.schemas.errors import InvalidInput

if TYPE_CHECKING:
    from retold.agents.recall.hits import Recalled

as_of_option = click.option("--as-of", type=Instant(closing=True), help="Nothing said later. A date means its end.")
all_chats_option = click.option("--all-chats", is_flag=True, help="Read the whole space, others' private chats too.")


@click.command()
@click.argument("query", type=Text(), required=False)
@click.option("--queries", type=click.File("rb"), help="JSON Lines of {space, query}, answered as an array.")
@click.option(
    "-k", "count", type=click.IntRange(1, 1000), default=10, show_default=True, help="At most so many of each."
)
@click.option("--entity", type=Text(), metavar="NAME", help="Only what they sent, and what is about them.")
@click.option("--chat", "chats", type=Text(), multiple=True, help="Only these chats.")
@click.option("--since", type=Instant(), help="Only what was said from this date on.")
@click.option("--until", type=Instant(closing=True), help="Only what was said up to and on this date.")
@as_of_option
@click.option(
    "--keyword-weight", type=click.FloatRange(0, 1), help="1: keywords alone. 0: meaning alone.  [default: 0.5]"
)
@space_option
@json_option
def recall(
    query: str | None,
    queries: IO[bytes] | None,
    count: int,
    entity: str | None,
    chats: Sequence[str],
    since: datetime | None,
    until: datetime | None,
    as_of: datetime | None,
    keyword_weight: float | None,
    space: str,
    json: bool,
) -> None:
    """Find the messages and facts that bear on a query, best first."""
    from retold.agents.recall.hits import Filters
    from retold.features.memory import recall as operation

    if (query is None) == (queries is None):
        raise click.UsageError("give a QUERY, or --queries FILE")
    asked = list(_queries(queries, space)) if queries else [(space, query or "")]
    system, filters = open_system(), Filters(None, chats or None, since, until and until + timedelta.resolution, as_of)
    if keyword_weight != 1:
        operation.mend_embeddings(system, None if queries else space)
    results: list[Recalled] = []
    with progress_bars() as bars:
        for each in asked:
            results.append(operation.recall(system, *each, count, filters, entity=entity, keyword_share=keyword_weight))
            bars.report("queries", len(asked) - len(results))
    if queries:
        pairs = () if json else zip(asked, results, strict=True)
        answer(json, results, *(line for (_, text), one in pairs for line in (f"? {text}", *recalled_lines(one), "")))
    else:
        answer(json, results[0], *recalled_lines(results[0]))


def _queries(file: IO[bytes], space: str) -> Iterator[tuple[str, str]]:
    from retold.agents.intake import read_json
    from retold.importers.json_lines import read_json_lines

    for location, body, _ in read_json_lines(file, file.name):  # type: ignore[arg-type]
        try:
            line = read_json(body)
        except InvalidInput as error:
            raise InvalidInput(f"{location}: {error}") from None
        if not isinstance(line.get("query"), str):
            raise InvalidInput(f'{location}: query is missing; write each line as {{"space": "…", "query": "…"}}')
        yield str(line.get("space") or space), line["query"]


@click.command()
@click.argument("name", type=Text())
@click.option("--query", type=Text(), help="Add the messages and facts that bear on it.")
@click.option("--max-tokens", type=click.IntRange(min=1), default=1000, show_default=True)
@all_chats_option
@space_option
@json_option
def context(name: str, query: str | None, max_tokens: int, all_chats: bool, space: str, json: bool) -> None:
    """Print what an assistant should know of someone, ready for a prompt.

    It comes only from the chats in which they have written, and from stated facts.
    """
    from retold.features.memory import recall as operation

    system = open_system()
    if query:
        operation.mend_embeddings(system, space)
    found = operation.context(system, space, name, query, max_tokens, all_chats=all_chats)
    answer(json, found, *found.text.split("\n"))


@click.command()
@click.argument("name", type=Text())
@space_option
@json_option
def brief(name: str, space: str, json: bool) -> None:
    """Before a meeting: who they are, their family and work, what has changed, the last messages."""
    from retold.features.memory import brief as operation

    found = operation.brief(open_system(), space, name)
    answer(json, found, *brief_lines(found))


@click.command()
@click.argument("question", type=Text())
@as_of_option
@space_option
@json_option
def ask(question: str, as_of: datetime | None, space: str, json: bool) -> None:
    """Answer a question with the hosted model, citing messages."""
    from retold.agents.recall.hits import Filters
    from retold.features.memory import recall as operation

    found = operation.ask(open_system(), space, question, Filters(as_of=as_of))
    answer(json, found, *answer_lines(found))


@click.command()
@json_option
def embed(json: bool) -> None:
    """Embed what the model of RETOLD_EMBEDDINGS has not seen. Workers and `ingest` do so by themselves."""
    from retold.features.memory import consolidate as operation

    system = open_system()
    with progress_bars() as bars:
        count = operation.embed(system, bars.report)
    answer(json, {"embedded": count}, f"Embedded {counted(count, 'text')}.")


@click.command()
@max_cost_option
@json_option
def consolidate(max_cost: float | None, json: bool) -> None:
    """Write due summaries, propose duplicates, and promote and expire memories. Workers do so by themselves."""
    from retold.features.memory import consolidate as operation

    with progress_bars() as bars:
        done = operation.consolidate(open_system(), max_cost, bars.report)
    answer(
        json,
        done,
        f"Summaries written: {done.summaries:,}. Duplicates proposed: {done.duplicates_proposed:,}.",
        f"Work memories promoted: {done.memories_promoted:,}. Expired: {done.memories_expired:,}.",
    )


COMMANDS = (recall, context, brief, ask, embed, consolidate)
