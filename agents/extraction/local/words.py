"""Cuts a text into sentences of words, leaving out what is quoted: those are someone else's words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_CHARACTERS = 50_000
MAX_SENTENCE = 120

_QUOTED = re.compile(
    r"```[^`]{0,5000}```|`[^`\n]{1,200}`|^[ \t]{0,8}>.*|«[^«»]{1,2000}»|[“„][^“”„]{1,2000}[”“]|\"[^\"]{1,2000}\""
    r"|(?<![\w'’])['‘](?=\w)(?:[^'‘’\n]|(?<=\w)['’](?=\w)){12,500}['’](?!\w)",
    re.MULTILINE,
)
_PERSONAL = re.compile(r"\b(?:i|im|my|we|you|he|she|я|мой|моя|меня|мы|ты|он|она)\b", re.IGNORECASE)
_WORD = re.compile(
    r"""(?P<LINK>(?:https?://|www\.)\S+)
    |(?P<EMAIL>\w[\w.+-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5})
    |(?P<HANDLE>@\w{2,64})
    |(?P<DATE>(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}[./][0-9]{1,2}[./](?:19|20)?[0-9]{2}|[0-9]{1,2}[./][0-9]{2})
        (?![./-]?[0-9]))
    |(?P<PHONE>(?!(?:19|20)[0-9]{2}\ ?-\ ?(?:19|20)[0-9]{2}\b)[+(]{0,2}[0-9](?:[ ().-]{0,2}[0-9]){6,14}(?!\w))
    |(?P<ABBREVIATION>(?i:mrs?|ms|dr|st|prof|sr|jr|г|гор|ул|им|тел)\.|(?:[A-ZА-Я]\.){2,4})
    |(?P<WORD>[0-9]{4}(?=-[0-9]{4})|[^\W_]{1,64}(?:(?:['’&-]|\.(?=(?:com|ru|io|ai|js)\b))[^\W_]{1,64}){0,5}(?:\+\+|\#)?)
    |(?P<STOP>[.!?…\n][.!?…\s]*)
    |(?P<SMILE>[:;]-?[()DP](?!\w)|/s\b)
    |(?P<SIGN>[^\s\ufe0f\u200d"«»“”„'‘’_])""",
    re.VERBOSE,
)


class Word(NamedTuple):
    text: str
    kind: str
    start: int
    end: int


def sentences(text: str) -> Iterator[tuple[list[Word], bool]]:
    """Each sentence, and whether it ends with a question mark."""
    text = _QUOTED.sub(_hide, text[:MAX_CHARACTERS])
    words: list[Word] = []
    for found in _WORD.finditer(text):
        kind = found.lastgroup or ""
        if kind != "STOP":
            words.append(Word(found.group(), kind, *found.span()))
        if words and (kind == "STOP" or len(words) == MAX_SENTENCE):
            yield words, "?" in found.group()
            words = []
    if words:
        yield words, False


def _hide(found: re.Match[str]) -> str:
    """A short phrase in quotation marks is a name, and stays."""
    quoted = found.group()
    if quoted[0] in '«“„"' and len(quoted.split()) <= 3 and not _PERSONAL.search(quoted):
        return quoted
    return "¶".ljust(len(quoted))
