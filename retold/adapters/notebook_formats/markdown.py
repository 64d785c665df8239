"""Reads and writes a notebook as Markdown: a Python fence is a code cell, and the text between is a Markdown cell.

A cell that would not read back as it is stands between Jupytext's comments.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from retold.adapters.markdown_text import fenced
from retold.adapters.notebook_formats.document import Block, Document, output_text, stream
from retold.adapters.notebook_formats.ipynb import storable

_FENCE = re.compile(r"( {0,3})(`{3,}(?=[^`]*$)|~{3,})\s*(.*)")
_PYTHON = re.compile(r"(\{\s*\.?)?(i?python3?|py3?)([\s,}:{].*)?|\{code-cell\}.*", re.IGNORECASE)
_REGION = re.compile(r"<!--\s*#(region|raw)(\+*)(\s.*)?-->\s*")
_FRONT = re.compile(r"---[ \t]*\n((?:[\w-]+:.*\n)(?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|$)")


def read(text: str) -> Document:
    text = re.sub(r"\r\n?", "\n", text)
    front = _FRONT.match(text)
    fields, rest = _front_matter(front[1] if front else "")
    warnings: list[str] = []
    first_line = front[0].count("\n") + 1 if front else 1
    blocks = _blocks(text[front.end() if front else 0 :].removesuffix("\n").split("\n"), first_line, warnings)
    title, needs = fields.get("title"), fields.get("dependencies")
    return Document(
        title if isinstance(title, str) else None,
        (*([Block("raw", f"---\n{rest}---")] if rest.strip() else []), *blocks),
        tuple(map(str, needs)) if isinstance(needs, list) else (),
        warnings=tuple(warnings),
    )


def _front_matter(text: str) -> tuple[dict[str, object], str]:
    """Our two fields, and what else it holds apart from Jupytext's own settings."""
    fields, rest = dict[str, object](), ""
    for entry in re.findall(r"(?m)^.*\n(?:[ \t-].*\n)*", text):
        name, _, value = (part.strip() for part in entry.partition(":"))
        if name == "title":
            fields[name] = _json(value) if isinstance(_json(value), str) else " ".join(value.strip("'").split())
        elif name == "dependencies":
            listed = re.findall(r"(?m)^[ \t]*- +(.*)", value) or value.strip("[]").split(", ")
            plain = [item.strip("'\" ") for item in listed if item]
            fields[name] = _json(value) if isinstance(_json(value), list) else plain
        elif name not in ("jupyter", "jupytext", "kernelspec"):
            rest += entry
    return fields, rest


def _json(text: str) -> object:
    try:
        return storable(json.loads(text))
    except (ValueError, RecursionError):
        return None


def _blocks(lines: list[str], first_line: int, warnings: list[str]) -> list[Block]:
    blocks, prose, at = list[Block](), list[str](), 0

    def end_prose() -> None:
        if text := re.sub(r"\A(?:[ \t]*\n)+", "", "\n".join(prose)).rstrip():
            blocks.append(Block("markdown", text))
        prose.clear()

    while at < len(lines):
        region, fence = _REGION.fullmatch(lines[at]), _FENCE.fullmatch(lines[at])
        if region:
            closing = rf"<!--\s*#end{region[1]}{re.escape(region[2])}\s*-->\s*"
        elif fence:
            closing = rf" {{0,3}}{fence[2]}{fence[2][0]}*\s*"
        else:
            prose.append(lines[at])
            at += 1
            continue
        end = next((n for n in range(at + 1, len(lines)) if re.fullmatch(closing, lines[n])), len(lines))
        if end == len(lines):
            warnings.append(f"line {first_line + at} opens a block that is never closed, so it runs to the end")
        inner, info = "\n".join(lines[at + 1 : end]), fence[3].strip() if fence and not fence[1] else ""
        if region or _PYTHON.fullmatch(info):
            end_prose()
            blocks.append(Block("code" if not region else "raw" if region[1] == "raw" else "markdown", inner))
        elif info == "output" and _awaits_output(blocks, prose):
            blocks[-1] = replace(blocks[-1], outputs=(stream("stdout", f"{inner}\n"),))
        else:  # another language, or an example within a list
            prose += lines[at : end + 1]
        at = end + 1
    end_prose()
    return blocks


def _awaits_output(blocks: list[Block], prose: list[str]) -> bool:
    after_code = bool(blocks) and blocks[-1].type == "code" and not blocks[-1].outputs
    return after_code and not any(line.strip() for line in reversed(prose))


def write(document: Document) -> str:
    front = f"title: {json.dumps(document.title, ensure_ascii=False)}\n"
    if document.dependencies:
        front += f"dependencies: {json.dumps(document.dependencies)}\n"
    return "\n\n".join([f"---\n{front}---", *_pieces(document.blocks)]) + "\n"


def _pieces(blocks: tuple[Block, ...]) -> Iterator[str]:
    after_prose = False
    for block in blocks:
        bare = block.type == "markdown" and not after_prose and _reads_back(block.source)
        if bare:
            yield block.source
        elif block.type == "code":
            yield fenced("python", block.source)
            if printed := "".join(map(output_text, block.outputs)):
                yield fenced("output", printed.removesuffix("\n"))
        else:
            mark = "raw" if block.type == "raw" else "region"
            mark += "+" * max((len(run) + 1 for run in re.findall(rf"#end{mark}(\+*)", block.source)), default=0)
            yield f"<!-- #{mark} -->\n{block.source}\n<!-- #end{mark} -->"
        after_prose = bare


def _reads_back(source: str) -> bool:
    """Between two code cells, which shows up a fence that is left open or looks like an output."""
    code = Block("code", "")
    lines = f"```python\n```\n\n{source}\n\n```python\n```".split("\n")
    return "\r" not in source and _blocks(lines, 1, []) == [code, Block("markdown", source), code]
