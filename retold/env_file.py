"""The `.env` file in the working folder. It may have come with someone else's folder, so it gets no shell's secrets."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from dotenv import dotenv_values
from dotenv.variables import Variable, parse_variables

from retold.schemas.errors import Misconfigured

_NO_SECRETS = ("HOME", "PWD", "USER", "LOGNAME")


@dataclass(frozen=True)
class Environment:
    """The variables of the shell and of the file together, and which of the two each came from."""

    variables: Mapping[str, str] = field(repr=False)
    file: Mapping[str, str] = field(default_factory=dict, repr=False)  # all that `.env` says
    only_in_file: frozenset[str] = frozenset()  # the names that the shell does not override

    @classmethod
    def of_process(cls, overrides: Mapping[str, str]) -> Self:
        shell = {**os.environ, **overrides}
        file = _read_env_file(shell)
        return cls(file | shell, file, frozenset(file.keys() - shell.keys()))

    @property
    def shell(self) -> dict[str, str]:
        return {name: value for name, value in self.variables.items() if name not in self.only_in_file}

    def text(self, *names: str) -> str | None:
        """The first of these that is set. Each is given without its `RETOLD_`."""
        return next(filter(None, (self.variables.get(f"RETOLD_{name}", "").strip() for name in names)), None)

    def from_file(self, *names: str) -> bool:
        """Whether the first of these that is set has its value from `.env`."""
        return next((f"RETOLD_{name}" in self.only_in_file for name in names if self.text(name)), False)

    def secret(self, name: str, *, file_only: bool) -> str | None:
        return (self.file if file_only else self.variables).get(name)


def without_secrets(shell: Mapping[str, str]) -> dict[str, str]:
    return {name: shell[name] for name in _NO_SECRETS if name in shell}


def _read_env_file(shell: Mapping[str, str]) -> dict[str, str]:
    """`${NAME}` is filled in from the file's earlier lines, and from the few variables that hold no secret."""
    try:
        lines = dotenv_values(".env", encoding="utf-8-sig", interpolate=False)
    except (OSError, UnicodeDecodeError):
        raise Misconfigured("cannot read .env; save it as UTF-8, and let this user read it") from None
    values: dict[str, str] = {}
    withheld = set(shell)
    for name, text in lines.items():
        if text is None:
            continue
        known, parts = without_secrets(shell) | values, list(parse_variables(text))
        used = {part.name for part in parts if isinstance(part, Variable)}
        if not (wanted := (used & withheld) - known.keys()):
            values[name] = "".join(part.resolve(known) for part in parts)
        elif name.startswith("RETOLD_") and name not in shell:
            raise Misconfigured(
                f"{name!r:.80} in .env uses the shell's {min(wanted)!r:.80}, which the file may not read;"
                " write the value there, or set the variable in the shell"
            )
        else:  # the line may be another program's
            withheld.add(name)
    return values
