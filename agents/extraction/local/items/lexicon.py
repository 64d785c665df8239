"""The word classes and cues of a language, and the terms that they make of a sentence's words."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from retold.agents.extraction.local.language import Token, fold
from retold.agents.extraction.local.languages import language_of
from retold.agents.extraction.local.rules import load_tables
from retold.agents.extraction.local.words import Word

LANGUAGES = ("english", "russian")
_CYRILLIC = re.compile("[а-яё]", re.IGNORECASE)
_TOPICAL = frozenset({"OCCASION", "MILESTONE", "AILMENT", "MEDICINE", "BODY", "DEVICE", "KIN", "PLACE", "NAME", "WORD"})
_FORMS = ("PAST", "FUTURE", "ING", "INF", "@imperative")


class Term(NamedTuple):
    """A word as the classifier sees it. `kind` is its class, or else what the dictionary makes of it."""

    word: str
    lemma: str
    kind: str
    form: str  # of a verb; for other words, the part of speech
    tags: frozenset[str]
    start: int = 0
    end: int = 0

    @property
    def is_topic(self) -> bool:
        """Whether it says what the sentence is about."""
        return self.kind in _TOPICAL


class Lexicon:
    def __init__(self, name: str) -> None:
        self.name = name
        tables: dict[str, Any] = load_tables(__package__, name)
        self.dates: dict[str, Any] = tables["dates"]
        self.cues = {cue: re.compile(rf"(?<!\w)(?:{source})(?!\w)") for cue, source in tables["cues"].items()}
        self.cues["old_date"] = re.compile(rf"(?<!\w){tables['cues']['old_date']}")
        self.alternatives = {
            word: (topic, at)
            for topic, line in tables["alternatives"].items()
            for at, spellings in enumerate(line.split(","))
            for word in spellings.split()
        }
        classes = reversed(tables["classes"].items())
        self._classes = {word: kind for kind, words in classes for word in words.split()}
        self._analysed = lru_cache(maxsize=30_000)(self._analyse)

    def terms(self, words: Sequence[Word]) -> Iterator[Term]:
        for at, (text, kind, start, end, _) in enumerate(words):
            for term in self._analysed(text, kind, at == 0):
                yield Term(*term[:5], start, end)

    def _analyse(self, text: str, kind: str, initial: bool) -> tuple[Term, ...]:
        """Word by word, so that the grammar's entries of several words don't change what the classifier sees."""
        language = language_of(self.name == "russian")
        words = [Word("x", "LINK", 0, 0)] * (not initial) + [Word(text, kind, 0, 0)]
        return tuple(map(self._term, language.tokens(words)[not initial :]))

    def _term(self, token: Token) -> Term:
        word, tags = fold(token.text), token.tags
        lemmas = sorted((tag[1:] for tag in tags if tag[0] == "~" and tag[1:] != word), key=lambda one: (len(one), one))
        listed = next((one for one in (word, *lemmas) if one in self._classes), None)
        lemma = lemmas[0] if lemmas and listed in (None, word) else listed or word
        form = next((form for form in (*_FORMS, "NOUN", "VERB", "ADJ") if form in tags), "")
        if "VERB" in tags and "FIRST" in tags and self.name == "russian":
            form += "1"
        return Term(word, lemma, self._classes[listed] if listed else _kind(word, tags), form, tags)


def _kind(word: str, tags: frozenset[str]) -> str:
    if "WORD" not in tags:
        return "SIGN" if "BREAK" in tags or len(word) == 1 else "NUMBER"
    if word[0].isdecimal():
        return "NUMBER"
    if "@kin" in tags:
        return "KIN"
    if "@stop" in tags or "BREAK" in tags or len(word) == 1 or word == "'s":
        return "SMALL"
    if "@place" in tags and ("CAP" in tags or "COMMON" not in tags):
        return "PLACE"
    if "CAP" in tags or "NAME" in tags or ("@given" in tags and "COMMON" not in tags):
        return "NAME"
    return "SMALL" if "MANNER" in tags or "ADVERB" in tags else "WORD"


@cache
def _lexicon(name: str) -> Lexicon:
    return Lexicon(name)


def lexicon_of(text: str) -> Lexicon:
    return _lexicon(LANGUAGES[bool(_CYRILLIC.search(text))])
