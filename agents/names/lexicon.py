"""Loads the word lists, a file a language: given names, titles, legal forms, and labels such as wife or брат."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from retold.agents.names.spelling import fold, is_cyrillic, sound
from retold.schemas.claims import Gender

_LANGUAGES = ("en", "ru")
_GENDERS: dict[str, Gender | None] = {"female": "female", "male": "male", "either": None}


@dataclass(frozen=True)
class GivenName:
    spelling: str
    gender: Gender | None


@dataclass
class NameTable:
    """From a word to the given names that it stands for."""

    _by_spelling: dict[str, set[GivenName]] = field(default_factory=dict)
    _by_sound: dict[str, set[GivenName]] = field(default_factory=dict)

    def add(self, word: str, name: GivenName) -> None:
        self._by_spelling.setdefault(word, set()).add(name)
        if is_cyrillic(word) and is_cyrillic(name.spelling):
            self._by_sound.setdefault(sound(word), set()).add(name)

    def find(self, word: str) -> set[GivenName]:
        found = set(self._by_spelling.get(word, ()))
        if not is_cyrillic(word):
            found.update(self._by_sound.get(sound(word), ()))
        return found


@dataclass
class Lexicon:
    given_names: NameTable = field(default_factory=NameTable)
    nicknames: NameTable = field(default_factory=NameTable)
    unisex: set[str] = field(default_factory=set)
    titles: dict[str, Gender | None] = field(default_factory=dict)
    suffixes: set[str] = field(default_factory=set)
    leading_legal_forms: set[str] = field(default_factory=set)
    trailing_legal_forms: set[str] = field(default_factory=set)
    labels: dict[str, tuple[str, Gender | None]] = field(default_factory=dict)


@cache
def lexicon() -> Lexicon:
    words = Lexicon()
    for language in _LANGUAGES:
        lists = tomllib.loads(files(__package__).joinpath(f"{language}.toml").read_text(encoding="utf-8"))
        words.unisex.update(fold(lists["unisex"]).split())
        words.suffixes.update(fold(lists["suffixes"]).split())
        words.leading_legal_forms.update(fold(lists["legal_forms"]["leading"]).split())
        words.trailing_legal_forms.update(fold(lists["legal_forms"]["trailing"]).split())
        for section, gender in _GENDERS.items():
            words.titles.update(dict.fromkeys(fold(lists["titles"][section]).split(), gender))
            for key, synonyms in lists["labels"][section].items():
                for synonym in synonyms.split(","):
                    words.labels[label_spelling(synonym)] = (key, gender)
            for spellings, nicknames in _entries(lists["given_names"].get(section, "")):
                name = GivenName(spellings[0], gender)
                for spelling in spellings:
                    words.given_names.add(spelling, name)
                for nickname in nicknames:
                    words.nicknames.add(nickname, name)
    return words


def label_spelling(label: str) -> str:
    return fold(label.replace("-", " "))


def label_key(label: str) -> str:
    """One key for a label's synonyms in every language."""
    known = lexicon().labels.get(label_spelling(label))
    return known[0] if known else " ".join(label.casefold().replace("ё", "е").split())


def gender_of_label(label: str) -> Gender | None:
    known = lexicon().labels.get(label_spelling(label))
    return known[1] if known else None


def _entries(text: str) -> Iterator[tuple[list[str], list[str]]]:
    for line in text.splitlines():
        names, _, nicknames = fold(line).partition(":")
        for name in names.split():
            yield name.split("/"), nicknames.split()
