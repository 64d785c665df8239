"""Commands for the servers, and who may use them: `serve`, `mcp`, `keys` and `grant`."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

import click

from retold.cli.options import Space, Text, command, json_option, open_system, perform, space_option, stop_on_signal
from retold.cli.output import answer, complain, table


@command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs keys.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes a free one.")
@click.option("--allow-host", "allowed", multiple=True, metavar="NAME", help="A name that clients use. Repeatable.")
def serve(host: str, port: int, allowed: Sequence[str], json: bool) -> None:
    """Serve the web page, the HTTP API and MCP until SIGTERM. With the embedded log, run the stages too."""
    stop = stop_on_signal()
    from retold.api import server
    from retold.cli.server_stages import run_in_child
    from retold.cores import Cores
    from retold.features.admin.worker import run_stages

    _allow_more_files()

    def announce(url: str) -> None:
        answer(json, {"url": url}, f"Retold is at {url}")
        sys.stdout.flush()

    server.serve(
        open_system(stamped=True), host, port, allowed, stop, announce, run_in_child if Cores.spare else run_stages
    )


def _allow_more_files() -> None:
    """Each connection is an open file, and a shell's usual limit is 256 or 1,024."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < (wanted := 10_000 if hard < 0 else min(hard, 10_000)):
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def keys(context: click.Context, /, json: bool) -> None:
    """Make, list and revoke API keys. Once one has been made, the server needs a key for everything."""
    context.default_map = {name: {"json": json} for name in keys.commands}
    if context.invoked_subcommand is None:
        context.invoke(list_keys, json=json)


@command()
@click.option("--space", type=Space(), help="The one space that it is for.  [default: all]")
@click.option("--scope", type=click.Choice(["read", "write", "admin"]), default="read", show_default=True)
@click.option("--name", type=Text(), default="", help="Who or what it is for.")
def create(space: str | None, scope: str, name: str, json: bool) -> None:
    """Make a key, and print it. It cannot be shown again."""
    from retold.features.admin.keys import create_key

    made = perform(create_key, space, scope, name)
    answer(json, made, made.key)
    where = f"the space {space!r}" if space else "all spaces"
    complain(f"Key {made.key_id}: {scope} in {where}. It is shown only now.")


@command(name="list")
def list_keys(json: bool) -> None:
    """List the keys, without their secrets."""
    from retold.features.admin.keys import list_keys

    found = perform(list_keys, None)
    rows = [
        (key.key_id, key.name, key.space or "*", key.scope, f"{key.created_at:%F}", "revoked" * bool(key.revoked_at))
        for key in found
    ]
    answer(json, found, *(table(("id", "name", "space", "scope", "made", ""), rows) if rows else ["No keys."]))


@command()
@click.argument("key_id", metavar="ID", type=Text())
def revoke(key_id: str, json: bool) -> None:
    """Revoke a key at once."""
    from retold.features.admin.keys import revoke_key

    answer(json, perform(revoke_key, None, key_id), "Revoked.")


@command()
@click.argument("name", required=False, type=Text())
@click.option("--space", "spaces", type=Space(), multiple=True, help="Repeatable.  [default: default]")
@click.option("--all-spaces", is_flag=True, help="Every space, also those that come later.")
@click.option("--no-text", is_flag=True, help="Withhold message text, quotes, and all that may repeat them.")
@click.option("--port", type=click.IntRange(1024, 65535), help="For embedded Postgres.  [default: a free one]")
@click.option("--list", "listing", is_flag=True, help="List the logins.")
@click.option("--revoke", is_flag=True, help="Drop the login NAME.")
def grant(
    name: str | None,
    spaces: Sequence[str],
    all_spaces: bool,
    no_text: bool,
    port: int | None,
    listing: bool,
    revoke: bool,
    json: bool,
) -> None:
    """Print a read-only Postgres login, which the database confines to the chosen spaces."""
    from retold.features.admin import analysts
    from retold.schemas.inbound import DEFAULT_SPACE
    from retold.schemas.topics import ALL_SPACES

    if revoke and not name:
        raise click.UsageError("name the login to revoke")
    if spaces and all_spaces:
        raise click.UsageError("give --space or --all-spaces, and not both")
    if listing:
        found = perform(analysts.list_logins, None)
        rows = [(login.name, ", ".join(login.spaces), "yes" if login.with_text else "no") for login in found]
        answer(json, found, *(table(("name", "spaces", "text"), rows) if rows else ["No logins."]))
    elif revoke and name:
        perform(analysts.revoke_login, None, name)
        answer(json, {"revoked": name}, "Revoked.")
    else:
        login = perform(
            analysts.grant, None, name, [ALL_SPACES] if all_spaces else spaces or [DEFAULT_SPACE], not no_text, port
        )
        answer(json, login, login.url)
        readable = ("all spaces" if all_spaces else ", ".join(login.spaces)) + ", without text" * no_text
        complain(f"{login.name} may read {readable}. The password is shown only now.")


@command(space_option)
def mcp(space: str, json: bool) -> None:
    """Serve MCP on stdin and stdout, for a client such as Claude or Cursor to launch."""
    # Before any library loads, and never undone: whatever this process or a child prints now goes to stderr.
    sys.stdout.flush()
    wire = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # or Ctrl-C would wait for the thread that reads stdin
    from retold.mcp import stdio

    try:
        stdio.serve(open_system(stamped=True), space, wire)
    finally:
        with suppress(OSError):
            wire.close()


for subcommand in (create, list_keys, revoke):
    keys.add_command(subcommand)
COMMANDS = (serve, mcp, keys, grant)
