"""Commands on items, and those for an assistant: `items`, `add`, `remember` and `forget`."""

from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, Any

import click

from retold.cli.memory_text import item_row, quote_line
from retold.cli.options import Instant, JsonObject, Text, command, json_option, perform, space_option, user_option
from retold.cli.output import answer, counted, table
from retold.cli.reviews import partial_date

if TYPE_CHECKING:
    from retold.features.memory.assistant import Added
    from retold.features.memory.items import ItemWithHistory


@click.group(invoke_without_command=True)
@click.option("--entity", type=Text(), metavar="NAME", help="Only theirs.")
@user_option
@click.option("--predicate", type=Text(), help="Such as commitment, plan or event.")
@click.option("--status", type=Text(), help="Such as open or done.")
@click.option("--overdue", is_flag=True, default=None, help="Only open ones whose date has passed.")
@click.option("--since", type=Instant(), help="Only those dated on or after this.")
@click.option("--until", type=Instant(closing=True), help="Only those dated on or before this.")
@click.option("--as-of", type=Instant(closing=True), help="Each in the state that it had then.")
@click.option("--limit", type=click.IntRange(min=1), default=200, show_default=True)
@space_option
@json_option
@click.pass_context
def items(context: click.Context, /, space: str, json: bool, **filters: Any) -> None:
    """List promises, plans, events and other items by date, or show or update one."""
    context.default_map = {name: {"space": space, "json": json} for name in items.commands}
    if context.invoked_subcommand is None:
        from retold.features.memory.items import list_items

        page = perform(list_items, space, **filters)
        rows = [(item.entity_name, *item_row(item), item.item_id) for item in page.items]
        lines = table(("who", "predicate", "status", "date", "text", "id"), rows) if rows else ["No items."]
        answer(json, page.items, *lines, *["There are more: raise --limit."] * bool(page.next_cursor))


@command(space_option)
@click.argument("item_id", metavar="ID", type=Text())
def show(item_id: str, space: str, json: bool) -> None:
    """Show an item with its quotes and its history."""
    from retold.features.memory.items import get_item

    _show(perform(get_item, space, item_id), json)


@command(space_option)
@click.argument("item_id", metavar="ID", type=Text())
@click.option("--status", type=Text(), help="Such as done or cancelled.")
@click.option("--text", type=Text())
@click.option("--date", callback=partial_date, metavar="DATE")
@click.option("--properties", type=JsonObject(), help="Those that change.")
def update(item_id: str, space: str, json: bool, **changes: Any) -> None:
    """Complete, cancel, move or correct an item. What is not given stays."""
    from retold.features.memory.items import update_item

    _show(perform(update_item, space, item_id, **changes), json)


def _show(item: "ItemWithHistory", json: bool) -> None:
    states = [(f"{state.valid_from:%Y-%m-%d}", *item_row(state)[1:], state.ended or "") for state in item.history]
    properties = (f"{name}: {value}" for name, value in item.properties.items())
    history = table(("since", "status", "date", "text", ""), states)
    answer(json, item, f"{item.entity_name}: {item.predicate}", *properties, *history, *map(quote_line, item.quotes))


def _for_a_user(function: Any) -> Any:
    click.option("--user-id", type=Text(), required=True, help="Your own id for the person.")(function)
    click.option("--name", type=Text(), help="What they are called.")(function)
    click.option("--chat", type=Text(), help="[default: one of their own]")(function)
    return click.option("--metadata", type=JsonObject(), help="Comes back with hits, and filters them.")(function)


def _findings(gave: "Added") -> Iterable[str]:
    found = (*gave.facts, *gave.items)
    return table((), [(one.entity_name or "", one.topic, one.value or one.quote or "", one.id) for one in found], "  ")


@command(_for_a_user, space_option)
@click.argument("text", type=Text(), required=False)
@click.option("--messages", type=click.File("rb"), help="A JSON array in OpenAI's or Anthropic's shape.")
def add(text: str | None, messages: IO[bytes] | None, space: str, json: bool, **flags: Any) -> None:
    """Add a user's words, or a model's list of messages. Of a history that was sent before, only the new turns."""
    from retold.agents.intake import json_in
    from retold.features.memory import assistant

    if (text is None) == (messages is None):
        raise click.UsageError("give a TEXT, or --messages FILE")
    given = assistant.add.parse({"messages": json_in(messages.read()) if messages else text, **flags})
    added = perform(assistant.add, space, **vars(given))
    summary = f"Added {counted(len(added.message_ids), 'message')} to {added.chat}."
    if added.erased:
        summary += f" Left out as erased: {counted(added.erased, 'turn')}."
    answer(json, added, summary, *_findings(added), *filter(None, [added.paused]))


@command(_for_a_user, space_option)
@click.argument("text", type=Text())
def remember(space: str, json: bool, **given: Any) -> None:
    """Keep a text for a user: as facts or items if it gives some, and else as a note."""
    from retold.features.memory import assistant

    kept = perform(assistant.remember, space, **vars(assistant.remember.parse(given)))
    answer(json, kept, "Kept.", *_findings(assistant.Added(**vars(kept))))


@command(space_option)
@click.argument("row_id", metavar="ID", type=Text())
def forget(row_id: str, space: str, json: bool) -> None:
    """Withdraw a fact or an item, and keep the words that it quoted from assistants."""
    from retold.features.memory import forgetting

    answer(json, perform(forgetting.forget, space, row_id), "Forgotten. The message stays until it is erased.")


items.add_command(show)
items.add_command(update)
COMMANDS = (items, add, remember, forget)
