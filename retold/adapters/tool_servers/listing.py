"""Reads the operator's `mcpServers` file."""

import json
import logging
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import AliasChoices, Field, ValidationError, model_validator

from retold.agents.chat.tools import OWN_SERVER
from retold.env_file import without_secrets
from retold.schemas.base import Frozen
from retold.schemas.errors import Misconfigured
from retold.settings import Settings

log = logging.getLogger(__name__)

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_MAX_BYTES = 1024 * 1024


class Entry(Frozen):
    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "streamable_http", "sse"] | None = Field(
        default=None, validation_alias=AliasChoices("type", "transport")
    )
    command: str = ""
    args: tuple[str, ...] = Field(default=(), repr=False)
    env: dict[str, str] = Field(default={}, repr=False)
    cwd: str = "."
    url: str = Field(default="", repr=False, validation_alias=AliasChoices("url", "serverUrl"))
    headers: dict[str, str] = Field(default={}, repr=False)

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give it either a command or a url")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError("its url must start with http:// or https://")
        return self


def listed_servers(settings: Settings) -> dict[str, Entry]:
    """None without RETOLD_MCP_SERVERS: no file is ever looked for, since it names programs to run."""
    if (path := settings.mcp_servers) is None:
        return {}
    environment = settings.environment
    servers, listed_by_file = {}, environment.from_file("MCP_SERVERS")
    shell = {"RETOLD_PYTHON": sys.executable, **environment.shell}
    file = {**environment.file, **without_secrets(shell), "RETOLD_PYTHON": shell["RETOLD_PYTHON"]}
    for name, given in _read(path).items():
        if isinstance(given, dict) and given.get("disabled") is True:
            continue
        if name == OWN_SERVER:
            log.warning("%s: the server %r is left out, since Retold's own tools are built in", path, name)
            continue
        # With both, the file could give the address to which the shell's token goes.
        uses_file = listed_by_file or bool(_variables_in(given) & environment.only_in_file - shell.keys())
        try:
            entry = Entry.model_validate(_expanded(given, file if uses_file else shell))
        except KeyError as unset:
            where = " in .env, since a server that this file sets up gets none of the shell's" if uses_file else ""
            raise _bad(path, f"the server {name!r} needs the variable {unset.args[0]}; set it{where}") from None
        except ValidationError as error:
            first = error.errors()[0]  # without its input, which may be a secret
            cause = ": ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
            raise _bad(path, f"the server {name!r}: {cause}") from None
        if entry.command and (
            listed_by_file or (uses_file and _program_of(given) & environment.only_in_file - shell.keys())
        ):
            cause = f"the server {name!r} is a program, which .env may not choose; set the variable in the shell"
            raise _bad(path, cause)
        servers[name] = entry.model_copy(update={"cwd": str(path.parent / entry.cwd)})
    if listed_by_file and servers:
        log.warning(".env sends text to the tool servers that %s lists", path)
    return servers


def _variables_in(value: object) -> set[str]:
    return {name for name, _ in _VARIABLE.findall(json.dumps(value))}


def _program_of(given: object) -> set[str]:
    """The variables that decide what runs."""
    return _variables_in([given.get("command"), given.get("cwd")] if isinstance(given, dict) else None)


def _bad(path: Path, cause: str) -> Misconfigured:
    return Misconfigured(f"RETOLD_MCP_SERVERS ({path}): {cause}")


def _read(path: Path) -> dict[str, object]:
    try:
        with path.open("rb") as file:
            body = file.read(_MAX_BYTES + 1)
        if len(body) > _MAX_BYTES:
            raise _bad(path, "it is over 1 MiB; is it the right file?")
        document = json.loads(body)
    except OSError as error:
        raise _bad(path, f"cannot read it: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise _bad(path, f"not valid JSON: {error.msg}, at line {error.lineno}, column {error.colno}") from None
    except (ValueError, RecursionError):
        raise _bad(path, "not valid JSON; save it as UTF-8") from None
    servers = document.get("mcpServers", document.get("servers")) if isinstance(document, dict) else None
    if not isinstance(servers, dict):
        raise _bad(path, 'write it as {"mcpServers": {"NAME": {"command": "…", "args": []}}}')
    if not all(name.strip() and name.isprintable() and len(name) <= 256 for name in servers):
        raise _bad(path, "a server's name must have 1 to 256 printable characters")
    return servers


def _expanded(value: object, variables: Mapping[str, str], depth: int = 2) -> object:
    """Fills in `${NAME}` and `${NAME:-default}`. A number among the arguments or variables becomes text."""
    match value:
        case str():
            return _VARIABLE.sub(lambda at: variables[at[1]] if at[2] is None else variables.get(at[1], at[2]), value)
        case list() if depth:
            return [_expanded(item, variables, depth - 1) for item in value]
        case dict() if depth:
            return {key: _expanded(item, variables, depth - 1) for key, item in value.items() if item is not None}
        case int() | float() if not depth:
            return json.dumps(value)
    return value
