"""Cuts a text into sentences of words."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

MAX_SENTENCE = 120

_QUOTED = re.compile(r'[«“„"][^«»“”„"\n]{1,200}[»”“"]')
_WORD = re.compile(
    r"""(?![ ])(?:[a-zA-Zа-яА-Я]{1,64}(?=[ ,!?])  # most words, without trying all that follows
    |(?P<LINK>(?:https?://|www\.)\S+)
    |(?P<EMAIL>\w[\w.+-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5})
    |(?P<HANDLE>@\w{2,64})
    |(?P<AMOUNT>[$€£₽¥\#№][0-9]{1,12}(?:[,.][0-9]{1,3}){0,5}[^\W\d]{0,3}(?!\w)
        |[0-9]{1,3}(?:,[0-9]{3}){1,5}(?:\.[0-9]+)?[$€£₽]?(?![0-9])
        |[0-9]{1,12}(?:[.,][0-9]{1,3})?[$€£₽%]
        |[0-9]{1,12}[.,][0-9]{1,3}(?:(?i:[kmк]|bn)\b|(?=\ (?i:[mb]illion|thousand|млн|млрд|тыс|миллион)))
        |[0-9]{1,12}(?:\.(?:[0-9]|[0-9]{3})|,[0-9]{1,2})(?![./,-]?[0-9]))
    |(?P<DATE>(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}[./][0-9]{1,2}[./](?:19|20)?[0-9]{2}|[0-9]{1,2}[./][0-9]{2})
        (?![./-]?[0-9]))
    |(?P<PHONE>(?!(?:19|20)[0-9]{2}\ ?-\ ?(?:19|20)[0-9]{2}\b)[+(]{0,2}[0-9](?:[ ().-]{0,2}[0-9]){6,14}(?!\w))
    |(?P<ABBREVIATION>(?i:mrs?|ms|dr|st|prof|sr|jr|г|гор|ул|им|тел)\.|(?:[A-ZА-Я]\.){2,4})
    |(?P<WORD>[0-9]{4}(?=-[0-9]{4})|[^\W_]{1,64}(?:(?:['’&-]|\.(?=(?:com|ru|io|ai|js)\b))[^\W_]{1,64}){0,5}(?:\+\+|\#)?)
    |(?P<STOP>[.!?…\n][.!?…\s]*)
    |(?P<SMILE>[:;]-?[()DP](?!\w)|/s\b)
    |(?P<SIGN>[^\s\ufe0f\u200d"«»“”„'‘’_]))""",
    re.VERBOSE,
)


class Word(NamedTuple):
    text: str
    kind: str
    start: int
    end: int
    quoted: bool = False  # part of a name in quotation marks


@lru_cache(maxsize=4)  # the grammar and the items each ask
def sentences(text: str) -> Sequence[tuple[Sequence[Word], bool]]:
    """Each sentence, and whether it ends with a question mark."""
    return list(_sentences(text))


def _sentences(text: str) -> Iterator[tuple[list[Word], bool]]:
    words: list[Word] = []
    quoted = {at for found in _QUOTED.finditer(text) for at in range(*found.span())}
    for found in _WORD.finditer(text):
        kind = found.lastgroup or "WORD"
        if kind != "STOP":
            words.append(Word(found.group(), kind, *found.span(), found.start() in quoted))
        if words and (kind == "STOP" or len(words) == MAX_SENTENCE):
            yield words, "?" in found.group()
            words = []
    if words:
        yield words, False
