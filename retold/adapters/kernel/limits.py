"""The operator's limits on a cell's process."""

from dataclasses import dataclass
from typing import Self

from retold.adapters.notebook_formats.document import MAX_OUTPUT_BYTES
from retold.settings import Settings

_MIB = 1024 * 1024


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: int
    output: int
    file_size: int

    @classmethod
    def of(cls, settings: Settings, *, installing: bool = False) -> Self:
        return cls(
            seconds=settings.notebook_install_timeout if installing else settings.notebook_timeout,
            memory=settings.notebook_memory_mb * _MIB,
            output=min(settings.notebook_output_kb * 1024, MAX_OUTPUT_BYTES),
            file_size=settings.notebook_file_mb * _MIB,
        )
