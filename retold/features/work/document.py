"""A document as blocks of plain text, and its Markdown and HTML. All escaping is done here."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files

from retold.adapters.markdown_text import fenced

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MARKUP = re.compile(r"[\\`*\[\]#|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)([.)])")


@dataclass(frozen=True)
class Heading:
    level: int
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""  # in bold


@dataclass(frozen=True)
class Items:
    """Each with its depth, which is at most one more than that of the one before."""

    items: Sequence[tuple[int, Paragraph]]


@dataclass(frozen=True)
class Code:
    text: str
    language: str = ""


Block = Heading | Paragraph | Items | Code


def to_markdown(blocks: Sequence[Block]) -> str:
    return _CONTROL.sub("", "\n\n".join(filter(None, map(_as_markdown, blocks)))) + "\n"


def _as_markdown(block: Block) -> str:
    match block:
        case Heading():
            return f"{'#' * block.level} {_inline(block.text)}"
        case Paragraph():
            return (f"**{_inline(block.lead)}** " if block.lead else "") + _inline(block.text)
        case Items():
            return "\n".join(f"{'  ' * depth}- {_as_markdown(item)}" for depth, item in block.items)
        case Code():
            return fenced(block.language, _CONTROL.sub("", block.text).rstrip("\n"))


def _inline(text: str) -> str:
    line = _MARKUP.sub(r"\\\g<0>", _CONTROL.sub("", " ".join(text.split())).strip())
    return escape(_NUMBERED.sub(r"\1\\\2", line), quote=False)


def to_html(title: str, blocks: Sequence[Block]) -> str:
    """A whole page, which loads and runs nothing."""
    page = (files(__package__) / "page.html").read_text("utf-8")
    parts = {"title": escape(title), "body": "\n".join(part for block in blocks for part in _as_html(block))}
    return _CONTROL.sub("", re.sub(r"\{(title|body)\}", lambda slot: parts[slot[1]], page))


def _as_html(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield f"<h{block.level}>{escape(block.text)}</h{block.level}>"
        case Paragraph():
            yield f"<p>{_led(block)}</p>"
        case Code():
            yield f"<pre>{escape(block.text)}</pre>"
        case Items():
            depth = -1
            for wanted, item in block.items:
                yield ("<ul>" if wanted > depth else "</li>" + "</ul></li>" * (depth - wanted)) + f"<li>{_led(item)}"
                depth = wanted
            yield "</li></ul>" * (depth + 1)


def _led(paragraph: Paragraph) -> str:
    return (f"<strong>{escape(paragraph.lead)}</strong> " if paragraph.lead else "") + escape(paragraph.text)
