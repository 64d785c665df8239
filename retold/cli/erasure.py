"""The commands `erase` and `retention`."""

import sys
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from retold.cli.options import Instant, Text, command, perform, space_option
from retold.cli.output import answer, complain, counted, table
from retold.schemas.errors import InvalidInput

if TYPE_CHECKING:
    from retold.features.admin.erasure import Receipt, Retention

_SHOWN = 20

dry_run_option = click.option("--dry-run", is_flag=True, help="Only list what would go, and what others would lose.")
drop_items_option = click.option("--drop-items", is_flag=True, help="Also erase the items from those messages.")


@command(dry_run_option, drop_items_option, space_option)
@click.option("--entity", type=Text(), metavar="NAME", help="An id, a handle or an exact name: all by it and about it.")
@click.option("--chat", type=Text(), help="A chat, or with --id or --before some of its messages.")
@click.option("--id", type=Text(), help="The message.")
@click.option("--all", is_flag=True, help="The whole space.")
@click.option("--before", type=Instant(), help="The messages sent before this date.")
@click.option("--keep-facts", is_flag=True, help="With --before: only their text, quotes, embeddings and summaries.")
@click.option("--purge-inbox", is_flag=True, help="Also delete the inbox records that intake has finished.")
@click.option("--yes", is_flag=True, help="Don't ask. It cannot be undone.")
def erase(yes: bool, dry_run: bool, purge_inbox: bool, space: str, json: bool, **what: Any) -> None:
    """Erase for good: from the views, the log and dead letters, and from any later import."""
    from retold.features.admin.erasure import Request, erase_and_purge

    try:
        (request := Request(**what)).check()
    except InvalidInput:
        forms = "--entity NAME, --chat C [--id I], --before DATE [--chat C] [--keep-facts [--drop-items]], or --all"
        raise click.UsageError(f"name one thing to erase: {forms}") from None
    if not (yes or dry_run):
        if json or not _is_terminal():
            raise click.UsageError("an erasure cannot be undone; see what it takes with --dry-run, then add --yes")
        preview = perform(erase_and_purge, space, request, dry_run=True, purge_inbox=False)
        answer(False, preview, *_extent(preview))
        click.confirm("Erase this for good?", abort=True)
        if preview.entity:  # whom the name means must not change meanwhile
            request = Request(entity=preview.entity.entity_id)
    receipt = perform(erase_and_purge, space, request, dry_run=dry_run, purge_inbox=purge_inbox)
    _report(json, receipt, receipt)


def _is_terminal() -> bool:
    return sys.stdin.isatty()


def _report(json: bool, value: object, receipt: "Receipt", *first: str) -> None:
    ending = ["Nothing was erased: this is a dry run."] if receipt.dry_run else _afterwards(receipt)
    answer(json, value, *first, *_extent(receipt), *ending)
    if receipt.inbox_dropped_by and not receipt.log_dropped_by:
        complain("warning: the topics' settings set no time for dropping erased bytes; see `retold topics`")


def _extent(receipt: "Receipt") -> Iterator[str]:
    kinds = {"messages": "old messages", "text": "the text of old messages", "space": "everything"}
    what = kinds.get(receipt.target, f"one {receipt.target}")
    what = f"{receipt.entity.name} ({receipt.entity.entity_id})" if receipt.entity else what
    done = f"Erasure {receipt.erasure_id}:" if receipt.erasure_id else "Due to be erased:"
    yield f"{'This would erase' if receipt.dry_run else done} {what} in the space {receipt.space!r}"
    counts = {
        "Erased": {
            "message": receipt.messages,
            "fact": receipt.facts,
            "relation": receipt.relations,
            "item": receipt.items,
            "work record": receipt.records,
            "tool call": receipt.tool_calls,
            "dead letter": receipt.dead_letters,
        },
        "Redacted": {"message": receipt.messages_redacted, "work record": receipt.records_redacted},
        "Text removed": {"message": receipt.messages_expired},
    }
    rows = [(title, ", ".join(counted(n, noun) for noun, n in own.items() if n)) for title, own in counts.items()]
    yield from table((), [row for row in rows if row[1]] or [("Nothing", "")], "  ")
    if receipt.target == "text":
        yield "Facts, relations and their history stay, without their quotes."
    if receipt.items_kept:
        yield f"Items stay too: {receipt.items_kept:,}, often in the sender's own words. --drop-items erases them."
    losses = [(loss.entity_name or loss.kind, loss.topic or "", loss.value) for loss in receipt.others_lose]
    yield from _listed("Others lose" if receipt.entity else "With it go", losses, receipt.others_lose_count)
    places = [(p.kind, p.chat or "", p.id or "", " ".join(p.text.split())) for p in receipt.doubtful]
    yield from _listed("These may mean someone else, and stay as they are", places, receipt.doubtful_count)
    if receipt.unread and receipt.target == "text":
        yield f"Kept until read: {counted(receipt.unread, 'message')}."
    elif receipt.unread and receipt.entity:
        yield f"Still unread, and searched by name alone: {counted(receipt.unread, 'message')}."


def _listed(title: str, rows: list[Any], count: int) -> Iterator[str]:
    if rows:
        yield f"{title}:"
        yield from table((), rows[:_SHOWN], "  ")
    if count > _SHOWN:
        yield f"  and {count - _SHOWN:,} more; --json lists up to {len(rows):,}"


def _afterwards(receipt: "Receipt") -> Iterator[str]:
    if not receipt.erasure_id:
        return
    yield f"The views are clear, and the log has {counted(receipt.events_overwritten, 'event')} overwritten."
    if receipt.log_dropped_by or receipt.inbox_dropped_by:
        yield f"Kafka drops the log's bytes by {_deadline(receipt.log_dropped_by)}."
        yield f"The inbox drops its copy by {_deadline(receipt.inbox_dropped_by)}."
        if receipt.bytes_dropped_by not in (receipt.log_dropped_by, receipt.inbox_dropped_by, None):
            yield f"The broker drops the purged inbox's files by {_deadline(receipt.bytes_dropped_by)}."
    yield f"{receipt.postgres}."


def _deadline(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC" if time else "no set time"


@click.group()
def retention() -> None:
    """Have old messages lose their text, and keep what was learned from them."""


def _policy(policy: "Retention") -> str:
    if policy.text_days is None:
        return f"The space {policy.space!r} keeps text for good."
    kept = "text and items" if policy.drop_items else "text"
    verb = "would keep" if policy.expired and policy.expired.dry_run else "keeps"
    return f"The space {policy.space!r} {verb} {kept} for {counted(policy.text_days, 'day')}."


@command(dry_run_option, drop_items_option, space_option, name="set")
@click.option("--text-days", type=click.IntRange(1, 36_500), required=True, help="For how long text is kept.")
def set_(text_days: int, drop_items: bool, dry_run: bool, space: str, json: bool) -> None:
    """Remove the text, quotes, embeddings and summaries of older messages for good, now and from now on."""
    from retold.features.admin.erasure import set_retention

    policy = perform(set_retention, space, text_days, drop_items=drop_items, dry_run=dry_run)
    assert policy.expired
    _report(json, policy, policy.expired, _policy(policy))


@command(space_option)
def show(space: str, json: bool) -> None:
    """Show for how long the space keeps text."""
    from retold.features.admin.erasure import get_retention

    answer(json, policy := perform(get_retention, space), _policy(policy))


@command(space_option)
def off(space: str, json: bool) -> None:
    """Keep text for good from now on. What has expired stays gone."""
    from retold.features.admin.erasure import end_retention

    answer(json, policy := perform(end_retention, space), _policy(policy))


for subcommand in (set_, show, off):
    retention.add_command(subcommand)

COMMANDS = (erase, retention)
