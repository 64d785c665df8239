"""Collects the artifacts of a reply, and merges bibliographies so that each work is listed once."""

import re
from collections.abc import Sequence

import orjson
from pydantic import JsonValue

from retold.agents.chat.shapes import ChatArtifact
from retold.agents.chat.tools import Attachment
from retold.schemas import ids

BIBLIOGRAPHY = "application/vnd.bibliography+json"
_REGISTRIES = ("doi", "pmid", "pmcid", "arxiv", "isbn")
_DOI_PREFIX = re.compile(r"^(https?://(dx\.)?doi\.org/|doi:\s*)")


def with_attachment(artifacts: list[ChatArtifact], new: Attachment, call_id: str) -> list[ChatArtifact]:
    """All bibliographies become one, in the place of the first."""
    content, listing = new.content, new.media_type == BIBLIOGRAPHY and isinstance(new.content, list)
    for at, known in enumerate(artifacts):
        if listing and known.media_type == BIBLIOGRAPHY and isinstance(known.content, list):
            works = merged([*known.content, *entries_of(content)])
            calls = tuple(dict.fromkeys((*known.call_ids, call_id)))
            return [
                *artifacts[:at],
                known.model_copy(update={"content": works, "call_ids": calls}),
                *artifacts[at + 1 :],
            ]
    added = ChatArtifact(
        id=ids.digest(call_id, len(artifacts)),
        media_type=new.media_type,
        title=new.title,
        position=len(artifacts),
        content=merged(entries_of(content)) if listing else content,
        encoding=new.encoding,
        call_ids=(call_id,),
    )
    return [*artifacts, added]


def entries_of(value: JsonValue) -> list[JsonValue]:
    """A list of entries, also from within an object that holds only that."""
    if isinstance(value, dict) and len(value) == 1:
        [value] = value.values()
    return value if isinstance(value, list) else []


def merged(entries: Sequence[JsonValue]) -> list[JsonValue]:
    """In the order first seen. A later copy fills in what the first one lacks."""
    works: list[JsonValue] = []
    places: dict[tuple[str, str], list[int]] = {}
    for entry in entries:
        marks = _marks(entry)
        alike = (at for mark in marks.items() for at in places.get(mark, ()))
        at = next((at for at in alike if _is_same(marks, _marks(works[at]))), len(works))
        if at == len(works):
            works.append(entry)
        elif isinstance(entry, dict) and isinstance(known := works[at], dict):
            works[at] = known | {key: value for key, value in entry.items() if known.get(key) in (None, "", [])}
        for mark in marks.items():
            places.setdefault(mark, []).append(at)
    return works


def _marks(entry: JsonValue) -> dict[str, str]:
    given = {key.lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {"title": entry}
    marks = {key: str(given[key]).strip().lower() for key in (*_REGISTRIES, "url", "id", "year") if given.get(key)}
    if "doi" in marks:
        marks["doi"] = _DOI_PREFIX.sub("", marks["doi"])
    if title := " ".join(re.findall(r"\w+", str(given.get("title") or "").casefold())):
        marks["title"] = title
    if marks.keys() <= {"year"}:
        marks["title"] = orjson.dumps(entry, option=orjson.OPT_SORT_KEYS).decode()
    return marks


def _is_same(one: dict[str, str], other: dict[str, str]) -> bool:
    """A registry's number decides. An `id` comes last, since two servers may both count from 1."""
    agree = {key: one[key] == other[key] for key in one.keys() & other.keys()}
    if registered := [agree[key] for key in _REGISTRIES if key in agree]:
        return any(registered)
    if "title" in agree:
        return agree["title"] and (agree.get("year", True) or agree.get("url", False))
    return agree.get("url", agree.get("id", False))
