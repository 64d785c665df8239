"""The operator's switches and limits."""

from dataclasses import dataclass
from typing import Self

from retold.agents.notebooks import outputs
from retold.schemas.errors import Forbidden, Misconfigured
from retold.settings import Values

_MIB = 1024 * 1024


def require(values: Values, switch: str, doing: str) -> None:
    said = (values.text(switch) or "off").lower()
    if said in ("off", "0", "false", "no"):
        raise Forbidden(f"{doing} is off; the operator turns it on with RETOLD_{switch}=on")
    if said not in ("on", "1", "true", "yes"):
        raise Misconfigured(f"RETOLD_{switch} is {said!r}; use on or off")


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: int
    output: int
    file_size: int

    @classmethod
    def of(cls, values: Values, *, installing: bool = False) -> Self:
        name, default = ("NOTEBOOK_INSTALL_TIMEOUT", 240) if installing else ("NOTEBOOK_TIMEOUT", 60)
        return cls(
            seconds=values.number(name) or default,
            memory=(values.count("NOTEBOOK_MEMORY_MB") or 2048) * _MIB,
            output=min((values.count("NOTEBOOK_OUTPUT_KB") or 128) * 1024, outputs.MAX_BYTES),
            file_size=(values.count("NOTEBOOK_FILE_MB") or 1024) * _MIB,
        )
