"""Gives one key to the spellings of an organisation, a place or any other non-person."""

import re
from functools import lru_cache

from retold.agents.names.lexicon import lexicon
from retold.agents.names.spelling import fold, romanize, split_words, verbatim

_ABBREVIATION_DOT = re.compile(r"(?<=\b[^\W\d])\.(?=[^\W\d]\b)")
_SIGN_OUTSIDE_WORD = re.compile(r"(?<![\w+#])[+#]+")
_IDENTIFIER = re.compile(r"\w+:\S+|\S+@\S+")
_IDLE_SPACE = re.compile(r"(?<!\d) | (?!\d)")
# Far fewer rules than for people: a brand's spelling is deliberate, and Lyft is not Lift.
_TRANSLITERATION = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        ("x", "ks"),
        ("kh", "h"),
        ("iy", "i"),
        (r"(?<=\wsk)(y|ii)\b", "i"),
        ("(?<=[aeou])y", "i"),
    )
)


@lru_cache(maxsize=1 << 14)
def thing_key(name: str) -> str:
    folded = fold(name)
    if _IDENTIFIER.fullmatch(folded):
        return folded
    words = split_words(_SIGN_OUTSIDE_WORD.sub(" ", _ABBREVIATION_DOT.sub("", folded)), keep="+#")
    key = romanize(" ".join(_without_legal_forms(words)))
    for pattern, replacement in _TRANSLITERATION:
        key = pattern.sub(replacement, key)
    return _IDLE_SPACE.sub("", key) or verbatim(name)


def _without_legal_forms(words: list[str]) -> list[str]:
    leading, trailing = lexicon().leading_legal_forms, lexicon().trailing_legal_forms
    while len(words) > 1 and (words[-1] in trailing or words[-1] in leading):
        words = words[:-1]
    while len(words) > 1 and words[0] in leading:
        words = words[1:]
    return words
