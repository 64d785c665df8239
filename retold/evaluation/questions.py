"""Reads a file of questions: JSON Lines of `{space, query, answer}`."""

from collections.abc import Iterator
from typing import IO, NamedTuple

from retold.agents.intake import read_json
from retold.importers.json_lines import read_json_lines
from retold.schemas.errors import InvalidInput


class Question(NamedTuple):
    space: str
    query: str
    answer: str
    category: str


def read_questions(file: IO[bytes], space: str, *, answered: bool = False) -> Iterator[Question]:
    for location, body, *_ in read_json_lines(file, file.name):  # type: ignore[arg-type]
        try:
            line = read_json(body)
        except InvalidInput as error:
            raise InvalidInput(f"{location}: {error}") from None
        if not isinstance(query := line.get("query", line.get("question")), str):
            raise InvalidInput(f'{location}: query is missing; write each line as {{"space": "…", "query": "…"}}')
        if answered and line.get("answer") in (None, ""):
            raise InvalidInput(f"{location}: answer is missing; add the one that you expect")
        yield Question(str(line.get("space") or space), query, str(line.get("answer")), str(line.get("category", "")))
