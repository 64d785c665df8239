"""Reads a person's name into words, each with all that it may stand for."""

import re
from dataclasses import dataclass
from functools import lru_cache

from retold.agents.names.declension import decline
from retold.agents.names.lexicon import GivenName, lexicon
from retold.agents.names.spelling import fold, is_cyrillic, sound, split_words, verbatim
from retold.schemas.claims import Gender

_MAX_WORDS = 8  # matching words pairwise is costly, and anything longer is no name
_PHONE = re.compile(r"[+(]*\d(?:[ ().-]*\d){6,}")
_IDENTIFIER = re.compile(r"\S*[:@_]\S+")
_IDLE_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_RUSSIAN_ENDING = re.compile(r"(..[oe]va?|.{4}ina?|..sk(i|aia)|vich|[oe]vna|enko|chuk)$")


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    forms: frozenset[str]  # the text, and its nominatives
    sounds: frozenset[str]
    names: frozenset[GivenName]  # the given names that it spells
    short_for: frozenset[GivenName]
    cyrillic: bool
    transliterated: bool  # looks like a Russian surname in Latin letters

    @property
    def initial(self) -> bool:
        return _is_initial(self.text)


@dataclass(frozen=True, slots=True)
class Name:
    """With no words, it is a tag such as "Speaker 1", an id or an emoji, and is compared by `whole` alone."""

    whole: str
    words: tuple[Word, ...] = ()
    title_gender: Gender | None = None

    @property
    def full_words(self) -> list[Word]:
        return [word for word in self.words if not word.initial]


@lru_cache(maxsize=1 << 15)
def parse(name: str) -> Name:
    folded = fold(name)
    texts = split_words(folded)
    if not texts:
        return Name(verbatim(name))
    if _PHONE.fullmatch(folded):
        return Name("".join(texts))
    if _IDENTIFIER.fullmatch(folded) or any(map(str.isdigit, folded)) or len(texts) > _MAX_WORDS:
        return Name(_IDLE_SPACE.sub("", folded))

    titles = lexicon().titles
    genders = {titles[text] for text in texts if text in titles} - {None}
    untitled = [text for text in texts if text not in titles]
    if not all(map(_is_initial, untitled)):
        texts = untitled
    if all(map(_is_initial, texts)):
        return Name(".".join(texts))
    # Words agree in case: Петрова is a woman alone, and a man in "Ивана Петрова".
    oblique = any(_declines(text) and not decline(text).nominative for text in texts)
    return Name(
        whole=("." if any(map(_is_initial, texts)) else "").join(texts),  # Jordan A. is not Jordana
        words=tuple(_word(text, oblique) for text in texts),
        title_gender=genders.pop() if len(genders) == 1 else None,
    )


def _is_initial(text: str) -> bool:
    return len(text) == 1 and text.islower()  # a Chinese character has no case, and is a word


def _declines(text: str) -> bool:
    return len(text) > 1 and is_cyrillic(text)


@lru_cache(maxsize=1 << 15)
def _word(text: str, oblique: bool) -> Word:
    forms = {text} | (decline(text).bases if oblique and _declines(text) else set())
    given_names, nicknames = lexicon().given_names, lexicon().nicknames
    names = {name for form in forms for name in given_names.find(form)}
    short_for = {name for form in forms for name in nicknames.find(form)}
    # Vic is short for Victor, and so for Виктор.
    short_for |= {twin for name in short_for for twin in given_names.find(name.spelling)}
    cyrillic = is_cyrillic(text)
    return Word(
        text=text,
        forms=frozenset(forms),
        sounds=frozenset(map(sound, forms | {text.replace("j", "dzh")})),
        names=frozenset(names),
        short_for=frozenset(short_for),
        cyrillic=cyrillic,
        transliterated=not cyrillic and not names and _RUSSIAN_ENDING.search(sound(text)) is not None,
    )
