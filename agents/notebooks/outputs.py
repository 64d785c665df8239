"""Keeps a cell's outputs within a size, and gives them as plain text."""

import re
from collections.abc import Iterable

from retold.schemas.work.notebooks import Output

MAX_BYTES = 512 * 1024
"""Half of what a record may hold."""

_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def stream(name: str, text: str) -> Output:
    return Output(output_type="stream", name=name, text=text)


def failure(name: str, value: str) -> Output:
    return Output(output_type="error", ename=name, evalue=value, traceback=(f"{name}: {value}",))


def _size(output: Output) -> int:
    return len(output.model_dump_json(exclude_none=True).encode())


def fitted(outputs: Iterable[Output], limit: int, *, cut: bool = False) -> tuple[tuple[Output, ...], bool]:
    """Also says whether anything was left out."""

    def rank(output: Output) -> tuple[bool, int]:
        """A flood must hide no result and no error."""
        ending = output.output_type in ("error", "execute_result") and _size(output) <= limit // 2
        return not ending, _size(output)

    kept, room = dict[int, Output](), limit
    for place, output in sorted(enumerate(outputs), key=lambda each: rank(each[1])):
        left = output if _size(output) <= room else _shortened(output, room)
        cut |= left is not output
        if left:
            kept[place], room = left, room - _size(left)
    notice = [stream("stderr", f"\n[Output beyond {limit // 1024} KiB was left out]\n")] if cut else []
    return (*(kept[place] for place in sorted(kept)), *notice), cut


def _shortened(output: Output, room: int) -> Output | None:
    text = plain(output)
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


def plain(output: Output) -> str:
    if output.output_type == "stream":
        return output.text or ""
    if output.output_type == "error":
        return _COLOURS.sub("", "\n".join(output.traceback or [f"{output.ename}: {output.evalue}"])) + "\n"
    data = output.data or {}
    return f"{data.get('text/plain', '[' + ', '.join(data) + ']')}\n"
