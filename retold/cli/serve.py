"""Commands for the server, and who may use it: `serve`, `keys` and `grant`."""

import sys
from collections.abc import Sequence
from contextlib import suppress

import click

from retold.cli.options import Space, Text, json_option, open_system, stop_on_signal
from retold.cli.output import answer, complain, table


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs keys.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes a free one.")
@click.option("--allow-host", "allowed", multiple=True, metavar="NAME", help="A name that clients use. Repeatable.")
@json_option
def serve(host: str, port: int, allowed: Sequence[str], json: bool) -> None:
    """Serve the web page, the HTTP API and MCP until SIGTERM. With the embedded log, run the stages too."""
    stop = stop_on_signal()
    from retold.api import server

    _allow_more_files()

    def announce(url: str) -> None:
        answer(json, {"url": url}, f"Retold is at {url}")
        sys.stdout.flush()

    server.serve(open_system(stamped=True), host, port, allowed, stop, announce)


def _allow_more_files() -> None:
    """Each connection is an open file, and a shell's usual limit is 256 or 1,024."""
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


@keys.command()
@click.option("--space", type=Space(), help="The one space that it is for.  [default: all]")
@click.option("--scope", type=click.Choice(["read", "write", "admin"]), default="read", show_default=True)
@click.option("--name", type=Text(), default="", help="Who or what it is for.")
@json_option
def create(space: str | None, scope: str, name: str, json: bool) -> None:
    """Make a key, and print it. It cannot be shown again."""
    from retold.features.admin import keys as operation

    made = operation.create(open_system(), space, operation.Scope(scope), name)
    answer(json, made, made.key)
    complain(
        f"Key {made.key_id}: {scope} in {f'the space {space!r}' if space else 'all spaces'}. It is shown only now."
    )


@keys.command("list")
@json_option
def list_keys(json: bool) -> None:
    """List the keys, without their secrets."""
    from retold.features.admin.keys import listed

    found = listed(open_system())
    rows = [
        (key.key_id, key.name, key.space or "*", key.scope, f"{key.created_at:%F}", "revoked" * bool(key.revoked_at))
        for key in found
    ]
    answer(json, found, *(table(("id", "name", "space", "scope", "made", ""), rows) if rows else ["No keys."]))


@keys.command()
@click.argument("key_id", metavar="ID", type=Text())
@json_option
def revoke(key_id: str, json: bool) -> None:
    """Revoke a key at once."""
    from retold.features.admin import keys as operation

    answer(json, operation.revoke(open_system(), key_id), "Revoked.")


@click.command()
@click.argument("name", required=False, type=Text())
@click.option("--space", "spaces", type=Space(), multiple=True, default=["default"], help="Repeatable.")
@click.option("--no-text", is_flag=True, help="Withhold message text, quotes, and all that may repeat them.")
@click.option("--port", type=click.IntRange(1024, 65535), help="For embedded Postgres.  [default: a free one]")
@click.option("--list", "listing", is_flag=True, help="List the logins.")
@click.option("--revoke", is_flag=True, help="Drop the login NAME.")
@json_option
def grant(
    name: str | None, spaces: Sequence[str], no_text: bool, port: int | None, listing: bool, revoke: bool, json: bool
) -> None:
    """Print a read-only Postgres login, which the database confines to the chosen spaces."""
    from retold.features.admin import grants

    if revoke and not name:
        raise click.UsageError("name the login to revoke")
    system = open_system()
    if listing:
        found = grants.listed(system)
        rows = [(each.name, ", ".join(each.spaces), "yes" if each.with_text else "no") for each in found]
        answer(json, found, *(table(("name", "spaces", "text"), rows) if rows else ["No logins."]))
    elif revoke and name:
        grants.revoke(system, name)
        answer(json, {"revoked": name}, "Revoked.")
    else:
        login = grants.grant(system, name, spaces, not no_text, port)
        answer(json, login, login.url)
        complain(
            f"{login.name} may read {', '.join(spaces)}{', without text' * no_text}. The password is shown only now."
        )


COMMANDS = (serve, keys, grant)
