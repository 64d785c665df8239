"""A notebook as a file holds it: its cells, their outputs within a size, and its package specs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from pydantic import JsonValue

from retold.schemas.work.notebooks import CellType, Output

MAX_OUTPUT_BYTES = 512 * 1024
"""Half of what a record may hold."""

_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
_VERSION = r" *(?:[=<>~!]=|[<>]) *[0-9][A-Za-z0-9.*+!]*"
_SPEC = re.compile(rf"({_NAME})(?:\[{_NAME}(?:, ?{_NAME})*\])?(?:{_VERSION}(?: *,{_VERSION})*)?")
_FILE = re.compile(r"\.(whl|zip|tar|tgz|tbz|txz|tlz|gz|bz2|xz|lz|lzma)(\[|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Block:
    type: CellType
    source: str
    outputs: tuple[Output, ...] = ()
    execution_count: int | None = None
    ipynb_id: str | None = None
    metadata: dict[str, JsonValue] | None = None
    attachments: dict[str, JsonValue] | None = None


@dataclass(frozen=True)
class Document:
    title: str | None
    blocks: tuple[Block, ...]
    dependencies: tuple[str, ...] = ()
    metadata: dict[str, JsonValue] | None = None
    warnings: tuple[str, ...] = field(default=(), compare=False)


def stream(name: str, text: str) -> Output:
    return Output(output_type="stream", name=name, text=text)


def failure(name: str, value: str) -> Output:
    return Output(output_type="error", ename=name, evalue=value, traceback=(f"{name}: {value}",))


def _size(output: Output) -> int:
    return len(output.model_dump_json(exclude_none=True).encode())


def fit_outputs(outputs: Iterable[Output], limit: int, *, cut: bool = False) -> tuple[tuple[Output, ...], bool]:
    """Also says whether anything was left out."""

    def rank(output: Output) -> tuple[bool, int]:
        """A flood must hide no result and no error."""
        ending = output.output_type in ("error", "execute_result") and _size(output) <= limit // 2
        return not ending, _size(output)

    kept, room = dict[int, Output](), limit
    for place, output in sorted(enumerate(outputs), key=lambda pair: rank(pair[1])):
        left = output if _size(output) <= room else _shortened(output, room)
        cut |= left is not output
        if left:
            kept[place], room = left, room - _size(left)
    notice = [stream("stderr", f"\n[Output beyond {limit // 1024} KiB was left out]\n")] if cut else []
    return (*(kept[place] for place in sorted(kept)), *notice), cut


def _shortened(output: Output, room: int) -> Output | None:
    text = output_text(output)
    while text:
        shorter = stream(output.name or "stdout", text)
        if output.output_type == "error":
            shorter = failure((output.ename or "Error")[:200], text[: len(output.evalue or text)])
        elif output.output_type != "stream":
            shorter = Output(output_type=output.output_type, data={"text/plain": text})
        if (size := _size(shorter)) <= room:
            return shorter
        text = text[: len(text) * room // size]
    return None


def output_text(output: Output) -> str:
    if output.output_type == "stream":
        return output.text or ""
    if output.output_type == "error":
        return _COLOURS.sub("", "\n".join(output.traceback or [f"{output.ename}: {output.evalue}"])) + "\n"
    data = output.data or {}
    return f"{data.get('text/plain', '[' + ', '.join(data) + ']')}\n"


def is_spec(spec: str) -> bool:
    return len(spec) <= 200 and bool(_SPEC.fullmatch(spec)) and not _FILE.search(spec)


def checked_spec(spec: str) -> str:
    if not is_spec(spec.strip()):
        raise ValueError("is not like `pandas` or `pandas[excel]>=2,<3`; options, URLs and paths are refused")
    return spec.strip()


def merged_specs(earlier: Iterable[str], later: Iterable[str]) -> tuple[str, ...]:
    """A package's later spec takes the place of its earlier one."""
    by_name = {re.sub(r"[._-]+", "-", re.split(r"[^\w.-]", spec)[0]).lower(): spec for spec in (*earlier, *later)}
    return tuple(by_name.values())
