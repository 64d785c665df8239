"""Writes a Mermaid flowchart that Mermaid accepts, whatever the labels say and however many there are."""

import re
import unicodedata
from typing import Literal

from retold.agents.work.wording import clipped

Shape = Literal["box", "round", "stadium", "hexagon", "cylinder"]
Tone = Literal["plain", "done", "failed", "open", "marked"]

_BRACKETS = {"box": "[]", "round": "()", "stadium": "([])", "hexagon": "{{}}", "cylinder": "[()]"}
_TONES = {
    "done": "fill:#dcf2e0,stroke:#2e7d43,color:#111",
    "failed": "fill:#fbe0de,stroke:#b3362b,color:#111",
    "open": "fill:#e0ebfb,stroke:#2f62b0,color:#111",
    "marked": "fill:#fdf1cf,stroke:#a87b0b,color:#111,stroke-width:2px",
}
# Mermaid refuses more than 500 edges or 50,000 characters, unless its host allows more.
_MOST_EDGES, _MOST_CHARACTERS = 500, 49_000
_LABEL = 80
# Its lexer takes "direction TB" for a statement even within quotes, and its Markdown takes "a.b" for a link.
_UNSAFE = re.compile(r"[^\w ,.?!'/+=-]|_|\.(?=[^\s\d])|(?<=direction) ")


def escaped(text: str) -> str:
    """All that could mean something to Mermaid, to HTML or to Markdown becomes a character code."""
    shown = "".join(char for char in text if unicodedata.category(char) not in ("Cc", "Cs"))
    return _UNSAFE.sub(lambda found: f"#{ord(found[0])};", shown)


class Flowchart:
    """Add the most needed nodes first: those that don't fit are counted in a last one."""

    def __init__(self, direction: Literal["TD", "LR"] = "TD", left_out: int = 0) -> None:
        self._direction, self._left_out = direction, left_out
        self._nodes: dict[str, tuple[str, Tone]] = {}
        self._edges: list[tuple[str, str, str]] = []

    def node(self, key: str, heading: str, text: str, shape: Shape = "box", tone: Tone = "plain") -> None:
        brackets, label = _BRACKETS[shape], f"{escaped(heading)}<br/>{escaped(clipped(text, _LABEL))}"
        self._nodes[key] = f'{brackets[: len(brackets) // 2]}"{label}"{brackets[len(brackets) // 2 :]}', tone

    def edge(self, start: str | None, end: str | None, label: str = "", *, dotted: bool = False) -> None:
        """It is drawn only if both its nodes are."""
        if start and end:
            text = f'|"{escaped(clipped(label, _LABEL))}"|' if label.strip() else ""
            self._edges.append((start, end, ("-.->" if dotted else "-->") + text))

    def text(self) -> str:
        count = min(len(self._nodes), _MOST_EDGES)
        while True:
            names = {key: f"n{n}" for n, key in enumerate(list(self._nodes)[:count], 1)}
            edges = [f"{names[a]} {arrow} {names[b]}" for a, b, arrow in self._edges if a in names and b in names]
            lines = [f"{name}{self._nodes[key][0]}" for key, name in names.items()] + edges
            if more := self._left_out + len(self._nodes) - count:
                lines.append(f'more["and {more} more, not shown"]')
            for tone, style in _TONES.items():
                if toned := [name for key, name in names.items() if self._nodes[key][1] == tone]:
                    lines += [f"classDef {tone} {style}", f"class {','.join(toned)} {tone}"]
            text = "\n    ".join([f"flowchart {self._direction}", *(lines or ['none["nothing yet"]'])]) + "\n"
            if len(edges) <= _MOST_EDGES and len(text) <= _MOST_CHARACTERS:
                return text
            count -= count // 20 + 1
