"""The `.env` file in the working folder. It may have come with someone else's folder, so it gets no shell's secrets."""

from collections.abc import Mapping

from dotenv import dotenv_values
from dotenv.variables import Variable, parse_variables

from retold.schemas.errors import Misconfigured

_NO_SECRETS = ("HOME", "PWD", "USER", "LOGNAME")


def without_secrets(shell: Mapping[str, str]) -> dict[str, str]:
    return {name: shell[name] for name in _NO_SECRETS if name in shell}


def read_env_file(shell: Mapping[str, str]) -> dict[str, str]:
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
