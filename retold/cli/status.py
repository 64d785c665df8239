"""Commands for the operator: `worker`, `status`, `stop`, `topics` and `dead-letters`."""

import sys
from collections.abc import Sequence

import click

from retold.cli.options import (
    any_space_option,
    command,
    extractor_option,
    open_system,
    perform,
    stop_on_signal,
)
from retold.cli.output import answer, complain, counted, table

STAGES = ("intake", "extraction", "fusion", "projection", "consolidation")


@command(extractor_option)
@click.argument("stages", metavar="[STAGE]...", nargs=-1, type=click.Choice(STAGES))
@click.option("--metrics-port", type=click.IntRange(1, 65535), help="Serve /metrics, /healthz and /readyz.")
@click.option("--metrics-host", default="127.0.0.1", show_default=True, help="The address to serve them on.")
def worker(
    stages: Sequence[str], extractor: str | None, metrics_port: int | None, metrics_host: str, json: bool
) -> None:
    """Run stages until SIGTERM: intake, extraction, fusion, projection, consolidation. By default, all."""
    stop = stop_on_signal()
    from retold.features.admin.worker import run_worker

    metrics = (metrics_host, metrics_port) if metrics_port else None
    run_worker(open_system(stamped=True), stages or STAGES, extractor, metrics, stop, strict=True)
    answer(json, {"stopped": True})


@command(any_space_option)
@click.option("--prometheus", is_flag=True, help="Print it as Prometheus metrics.")
def status(space: str | None, prometheus: bool, json: bool) -> None:
    """Show lag, rate, dead letters and spend."""
    from retold.features.admin.status import status as read_status

    if prometheus and not json:
        from retold.features.admin.metrics import exposition

        return print(perform(exposition, None), end="")
    now = perform(read_status, space)
    spend, budget = now.spend, f" of ${now.spend.daily_budget:g}" if now.spend.daily_budget is not None else ""
    read = spend.input_tokens + spend.cache_read_tokens + spend.cache_write_tokens
    reserved = f" ({now.reserved:,} reserved by an import: run it again)" if now.reserved else ""
    facts = [
        ("log", f"{now.log}, {counted(now.events, 'event')}, {now.outbox:,} in the outbox"),
        ("messages", f"{now.messages:,}, {now.unread:,} unread{reserved}"),
        ("rate", f"{counted(now.messages_read_last_minute, 'message')} read in the last minute"),
        ("to follow", f"{counted(now.unembedded, 'text')} to embed, {now.summaries_due:,} to consolidate"),
        ("dead letters", f"{now.dead_letters:,}"),
        ("open reviews", f"{now.open_reviews:,}"),
        ("model calls", f"{spend.calls:,}, with {read:,} tokens in and {spend.output_tokens:,} out"),
        ("spend", f"${spend.cost:.4f}, today ${spend.cost_today:.4f}{budget}"),
        *[("erasures", f"{now.unfinished_erasures} unfinished")] * bool(now.unfinished_erasures),
    ]
    lags = [(name, f"{lag:,}", now.workers[name]) for name, lag in now.lag.items()]
    stages = table(("stage", "lag", "workers"), lags)
    paused = [f"{pause.stage.capitalize()} waits: {pause.cause}" for pause in now.paused]
    return answer(json, now, *table((), facts), "", *stages, *[""] * bool(paused), *paused)


@command()
def stop(json: bool) -> None:
    """Stop the embedded database, and remove erased bytes from its files. The next command starts it again."""
    from retold.features.admin.infrastructure import stop_database

    stopped = perform(stop_database, None)
    answer(json, {"stopped": stopped}, "Stopped." if stopped else "The embedded database is not running.")


@command()
def topics(json: bool) -> None:
    """Print the Kafka topics, settings and ACLs that an operator must provide."""
    from retold.features.admin.infrastructure import requirements

    needs = perform(requirements, None)
    rows = [
        (topic.name, topic.partitions, " ".join(f"{k}={v}" for k, v in topic.settings.items()))
        for topic in needs.topics
    ]
    acls = [(acl.resource, acl.name, acl.pattern, ",".join(acl.operations), acl.holder) for acl in needs.acls]
    header = ("resource", "name", "pattern", "operations", "for")
    answer(json, needs, *table(("topic", "partitions", "settings"), rows), "", *table(header, acls), "", *needs.notes)


@command(any_space_option, name="dead-letters")
@click.argument("action", type=click.Choice(["list", "retry", "discard"]), default="list")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="Retry or discard all of them.")
def dead_letters(action: str, ids: Sequence[str], every: bool, space: str | None, json: bool) -> None:
    """List what failed, retry it once its cause is mended, or discard it."""
    from retold.features.admin import dead_letters

    if action == "discard" and not (ids or every):
        raise click.UsageError("name the dead letters to discard, or give --all")
    if action == "list":
        found = perform(dead_letters.find_dead_letters, space, ids)
        rows = [(letter.dead_letter_id, letter.space, letter.stage, letter.location, letter.reason) for letter in found]
        lines = table(("id", "space", "stage", "where", "reason"), rows) if rows else ["No dead letters."]
        shown = [letter.model_dump(mode="json", exclude={"identities", "zone", "context"}) for letter in found]
        answer(json, shown, *lines, *(letter.payload for letter in found if ids))
    elif action == "discard":
        discarded = perform(dead_letters.discard_dead_letters, space, ids)
        answer(json, discarded, f"{discarded.discarded:,} discarded")
    else:
        done = perform(dead_letters.retry_dead_letters, space, ids)
        for letter_id, reason in done.failed.items():
            complain(f"{letter_id}: {reason}")
        answer(json, done, f"{done.retried:,} retried, {len(done.failed):,} failed again")
        sys.exit(1 if done.failed else 0)


COMMANDS = (worker, status, stop, topics, dead_letters)
