"""Commands on the log as a whole: `rebuild`, `verify`, `export`, `restore` and `erase`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO

import click

from retold.cli.options import Text, any_space_option, json_option, open_system, space_option
from retold.cli.output import answer, complain, counted, progress_bars
from retold.schemas.errors import InvalidInput


@click.command()
@click.argument("name", required=False)
@click.option("--drop", is_flag=True, help="Remove your projection NAME from the database instead.")
@click.option("--accept-loss", is_flag=True, help="Go on although the log has lost events, and lose their rows.")
@json_option
def rebuild(name: str | None, drop: bool, accept_loss: bool, json: bool) -> None:
    """Project the log again: all projections, or NAME. Readers see the old tables until the new ones are whole."""
    from retold.features.memory.consolidate import embed
    from retold.projections.db.migrations import migrate
    from retold.streams.admin import replay
    from retold.streams.runtime import opening
    from retold.streams.runtime.settle import settle_decisions
    from retold.streams.stages import custom

    system = open_system()
    if drop:
        if not name:
            raise click.UsageError("--drop needs the projection's name")
        custom.drop(system.store, name)
        answer(json, {"dropped": name}, f"Dropped {name}.")
        return
    store = system.unchecked_store
    migrate(store.database)
    opening.bind(store)
    with progress_bars() as bars:
        events = replay.rebuild(store, name, bars.report, accept_loss=accept_loss)
        settle_decisions(store)
        embed(system, bars.report)
    answer(json, {"events": events}, f"Rebuilt {name}." if name else f"Rebuilt from {counted(events, 'event')}.")


@click.command()
@json_option
def verify(json: bool) -> None:
    """Replay the log beside the live tables, and compare. Exit 1 on a difference."""
    from retold.streams.admin import replay

    with progress_bars() as bars:
        events, differences, lost = replay.verify(open_system().store, bars.report)
    lines = [
        f"{name}: {counted(live, 'row')} only live, {replayed:,} only in the replay"
        for name, live, replayed in differences
    ]
    if lost:
        last = f"The log is not whole: {replay.summary_of(lost)}. {replay.ADVICE}."
    elif lines:
        last = "`retold rebuild` makes them agree."
    else:
        last = f"The tables agree with the log's {counted(events, 'event')}."
    ok = not (differences or lost)
    answer(json, {"ok": ok, "events": events, "differences": differences, "lost": lost}, *lines, last)
    sys.exit(0 if ok else 1)


@contextmanager
def _written(name: str) -> Iterator[IO[bytes]]:
    """A failed export leaves the last good one in place."""
    import os
    import tempfile

    path = Path(name)
    try:
        if name == "-":
            yield sys.stdout.buffer
        elif path.exists() and not path.is_file():  # a pipe
            with path.open("wb") as pipe:
                yield pipe
        else:
            with tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".retold-") as folder:
                draft = Path(folder, "export")
                draft.touch(mode=0o600)
                with draft.open("wb") as file:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path.resolve())
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InvalidInput(f"cannot write {name}: {error.strerror}") from None


@click.command()
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
@any_space_option
@json_option
def export(file: str, space: str | None, json: bool) -> None:
    """Write the log to FILE as JSON Lines: the backup, and the way from embedded to Kafka."""
    from retold.streams.admin import backup, replay

    if file == "-" and json:
        raise click.UsageError("--json would be mixed with the export on standard output")
    with _written(file) as output, progress_bars() as bars:
        done = backup.export(open_system().store, output, space, bars.report)
    if file != "-":
        answer(json, done, f"Exported {counted(done.events, 'event')}.")
    if done.lost:
        complain(f"the export lacks what the log has lost: {replay.summary_of(done.lost)}. See `retold verify`")
        sys.exit(1)


@click.command()
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
@any_space_option
@json_option
def restore(file: str, space: str | None, json: bool) -> None:
    """Append an export to the log, and project it. A damaged file restores nothing."""
    from retold.features.memory.consolidate import embed
    from retold.streams.admin import backup

    try:
        opened = click.get_current_context().with_resource(click.open_file(file, "rb"))
    except OSError as error:
        raise InvalidInput(f"{file}: {error.strerror}") from None
    source = backup.ExportFile(opened, file)
    with progress_bars() as bars:
        system = open_system()
        done = backup.restore(system.store, source, space, bars.report)
        embed(system, bars.report)
    answer(json, done, f"Restored {counted(done.events, 'event')}; {done.already_there:,} were already here.")


@click.command()
@click.option("--entity", type=Text(), metavar="NAME", help="All that it sent, all about it, and the messages quoted.")
@click.option("--chat", type=Text(), help="A chat, or with --id one of its messages.")
@click.option("--id", "message_id", type=Text(), help="The message.")
@click.option("--all", "everything", is_flag=True, help="The whole space.")
@click.option("--purge-inbox", is_flag=True, help="Also delete the inbox records that intake has finished.")
@click.option("--yes", is_flag=True, help="Confirm. It cannot be undone.")
@space_option
@json_option
def erase(
    entity: str | None,
    chat: str | None,
    message_id: str | None,
    everything: bool,
    purge_inbox: bool,
    yes: bool,
    space: str,
    json: bool,
) -> None:
    """Erase for good: from the views, the log and dead letters, and from any later import."""
    from retold.features.admin.erase import erase as erase_for_good

    if (entity is not None) + (chat is not None) + everything != 1 or (message_id is not None and chat is None):
        raise click.UsageError("name one thing to erase: --entity NAME, --chat C [--id I], or --all")
    if not yes:
        raise click.UsageError("an erasure cannot be undone; add --yes")
    receipt = erase_for_good(
        open_system(),
        space,
        entity=entity,
        chat=chat,
        message_id=message_id,
        everything=everything,
        purge_inbox=purge_inbox,
    )
    answer(
        json,
        receipt,
        f"Erasure {receipt.erasure_id}: one {receipt.target} in the space {space!r}",
        f"{counted(receipt.messages, 'message')} erased, {counted(receipt.events_overwritten, 'event')} overwritten."
        " The views are clear.",
        f"The log drops the bytes by {_deadline(receipt.log_dropped_by)}.",
        f"The inbox drops its copy by {_deadline(receipt.inbox_dropped_by)}.",
    )
    if receipt.unread and entity is not None:
        waiting = counted(receipt.unread, "message")
        complain(f"warning: extraction has {waiting} left, which may speak of it; erase it again afterwards")
    if receipt.bytes_dropped_by is None:
        complain("warning: the topics' settings set no time for dropping erased bytes; see `retold topics`")


def _deadline(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC" if time else "no set time"


COMMANDS = (rebuild, verify, export, restore, erase)
