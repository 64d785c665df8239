"""Commands on the log as a whole: `rebuild`, `verify`, `export` and `restore`."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from retold.cli.options import any_space_option, command, perform
from retold.cli.output import answer, complain, counted
from retold.schemas.errors import InvalidInput


@command()
@click.argument("name", required=False)
@click.option("--drop", is_flag=True, help="Remove your projection NAME from the database instead.")
@click.option("--accept-loss", is_flag=True, help="Go on although the log has lost events, and lose their rows.")
@any_space_option
def rebuild(name: str | None, drop: bool, accept_loss: bool, space: str | None, json: bool) -> None:
    """Project the log again: all projections, or NAME. Readers see the old tables until the new ones are whole."""
    from retold.features.admin import history

    if drop:
        if not name:
            raise click.UsageError("--drop needs the projection's name")
        if space:
            raise click.UsageError("--drop removes a projection from all spaces; leave out --space")
        perform(history.drop_projection, None, name)
        answer(json, {"dropped": name}, f"Dropped {name}.")
        return
    events = perform(history.rebuild, space, name, accept_loss=accept_loss)
    answer(json, {"events": events}, f"Rebuilt {name}." if name else f"Rebuilt from {counted(events, 'event')}.")


@command()
def verify(json: bool) -> None:
    """Replay the log beside the live tables, and compare. Exit 1 on a difference."""
    from retold.features.admin import history

    (events, differences, lost), loss = perform(history.verify, None)
    lines = [
        f"{name}: {counted(live, 'row')} only live, {replayed:,} only in the replay"
        for name, live, replayed in differences
    ]
    verdict = (
        "`retold rebuild` makes them agree."
        if lines
        else f"The tables agree with the log's {counted(events, 'event')}."
    )
    ok = not (differences or lost)
    answer(json, {"ok": ok, "events": events, "differences": differences, "lost": lost}, *lines, loss or verdict)
    sys.exit(0 if ok else 1)


@contextmanager
def _written(name: str) -> Iterator[IO[bytes]]:
    """A failed export leaves the last good one in place."""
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


@command(any_space_option)
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
def export(file: str, space: str | None, json: bool) -> None:
    """Write the log to FILE as JSON Lines: the backup, and the way from embedded to Kafka."""
    from retold.features.admin import history

    if file == "-" and json:
        raise click.UsageError("--json would be mixed with the export on standard output")
    with _written(file) as output:
        done, loss = perform(history.export, space, output)
    if file != "-":
        answer(json, done, f"Exported {counted(done.events, 'event')}.")
    if loss:
        complain(f"the export lacks what the log has lost: {loss}. See `retold verify`")
        sys.exit(1)


@command(any_space_option)
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
def restore(file: str, space: str | None, json: bool) -> None:
    """Append an export to the log, and project it. A damaged file restores nothing."""
    from retold.features.admin import history

    try:
        opened = click.get_current_context().with_resource(click.open_file(file, "rb"))
    except OSError as error:
        raise InvalidInput(f"{file}: {error.strerror}") from None
    done = perform(history.restore, space, opened, file)
    answer(json, done, f"Restored {counted(done.events, 'event')}; {done.already_there:,} were already here.")


COMMANDS = (rebuild, verify, export, restore)
