"""The operator's switches and limits."""

from dataclasses import dataclass
from typing import Self

from retold.agents.notebooks import outputs
from retold.schemas.errors import Forbidden
from retold.settings import Values

_MIB = 1024 * 1024


def require(values: Values, switch: str, doing: str) -> None:
    if not values.switch(switch):
        raise Forbidden(f"{doing} is off; the operator turns it on with RETOLD_{switch}=on")


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: int
    output: int
    file_size: int

    @classmethod
    def of(cls, values: Values, *, installing: bool = False) -> Self:
        if installing:
            seconds = values.number("NOTEBOOK_INSTALL_TIMEOUT", above_zero=True) or 240
        else:
            seconds = values.number("NOTEBOOK_TIMEOUT", above_zero=True) or 60
        return cls(
            seconds=seconds,
            memory=(values.count("NOTEBOOK_MEMORY_MB") or 2048) * _MIB,
            output=min((values.count("NOTEBOOK_OUTPUT_KB") or 128) * 1024, outputs.MAX_BYTES),
            file_size=(values.count("NOTEBOOK_FILE_MB") or 1024) * _MIB,
        )
