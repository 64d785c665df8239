"""Finds an entity's names, handles and ids in a text, and judges whether each place means it or a namesake."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from typing import NamedTuple

from retold.agents.erasure.quotations import OwnWords
from retold.agents.names.declension import decline, is_listed
from retold.agents.names.lexicon import lexicon
from retold.agents.names.spelling import fold, is_cyrillic

WORD = re.compile(r"(?:[^\W_]|[\u0300-\u036f\u0900-\u0dff])+")
_ESCAPE = re.compile(r"\\[nrt]")  # in a text that quotes JSON, its letter is no part of the next word
_WITHIN_A_NAME = re.compile(r"[\s_+'’-]{1,3}|\.|\s\w\.\s?")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]")  # scripts in which a name touches the next word
_OPENS_A_SENTENCE = re.compile(r"(?:^|[.!?:\n])\W*$")
_LEAST_CUT = 6
_EDGE = r"[^\W_\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]"
_COUNTRY = re.compile(r"\+([17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|\d{3})(?=\d{6})")
_BETWEEN_DIGITS = r"[\s().-]*"


@cache
def words(kind: str) -> frozenset[str]:
    return frozenset(fold(tomllib.loads(files(__package__).joinpath("words.toml").read_text("utf-8"))[kind]).split())


class Meaning(IntEnum):
    OTHER = 0
    DOUBTFUL = 1
    SURE = 2


class Hit(NamedTuple):
    start: int
    end: int
    meaning: Meaning


class Setting(NamedTuple):
    """Where a text stands. `entities` are those that it is known to speak of."""

    chat: str | None = None
    speaker: str | None = None
    entities: frozenset[str] = frozenset()
    at: datetime | None = None  # when it was written, where that is known


@dataclass(frozen=True)
class Namesake:
    """Another entity, one of whose names shares a word with the target's."""

    entity_id: str
    names: frozenset[str]
    chats: frozenset[str] = frozenset()
    has_id: bool = False


@lru_cache(maxsize=1 << 14)
def words_in(name: str) -> tuple[str, ...]:
    """Folded, and without titles and initials where it has more than those."""
    found = [fold(word) for word in WORD.findall(name)]
    return tuple([w for w in found if w not in lexicon().titles and (len(w) > 1 or _UNSPACED.match(w))] or found)


@dataclass(frozen=True)
class Target:
    """The entity that is erased, with all that it goes by."""

    entity_id: str
    name: str
    identities: frozenset[str]
    names: frozenset[str]
    is_person: bool = True
    producer_ids: frozenset[str] = frozenset()
    handles: frozenset[str] = frozenset()
    contacts: frozenset[str] = frozenset()  # phones and emails that are nobody else's
    chats: frozenset[str] = frozenset()  # where it wrote or was spoken of
    speakers: frozenset[str] = frozenset()  # who spoke of it
    namesakes: Mapping[str, Namesake] = field(default_factory=dict)
    wrote: OwnWords = field(default_factory=OwnWords)

    @cached_property
    def _names(self) -> set[tuple[str, ...]]:
        """A user who was given no name has the id for one, and a number is judged as an id."""
        names = self.names - {key for key in self.producer_ids if key.isdigit()}
        return {parts for name in names if len("".join(parts := words_in(name))) > 1}

    @cached_property
    def name_words(self) -> frozenset[str]:
        return frozenset(word for parts in self._names for word in parts)

    @cached_property
    def _ids(self) -> set[str]:
        """A sender without an id has the name for one, and that is judged as a name."""
        return {key for key in self.producer_ids if key not in self.names or not WORD.search(key) or _has_digit(key)}

    @cached_property
    def _handles(self) -> set[str]:
        return {*self.handles, *filter(str.isalpha, self._ids)}

    def _is_telling(self, handle: str) -> bool:
        """Whether it can be no number and no word, so that it needs no @."""
        if not handle.isalpha():
            return not handle.isdigit()
        folded, rare = fold(handle), self.name_words - words("ordinary")
        return folded not in self.name_words and any(len(word) > 4 and word in folded for word in rare)

    @cached_property
    def _loose_handles(self) -> re.Pattern[str]:
        """Also without an @, and as a part of a longer name, which may be another's handle."""
        everyday = self.name_words | words("ordinary")
        spelt = [re.escape(one) for one in self._handles if not one.isdigit() and fold(one) not in everyday]
        return _any_of(spelt, flags=re.IGNORECASE)

    @cached_property
    def _identifiers(self) -> re.Pattern[str]:
        """Those that nothing else is spelt like, and handles where they are written as such."""
        telling = {key for key in self._ids if not key.isalpha() and (len(key) > 4 or not key.isdigit())}
        spelt = [re.escape(key) for key in (*telling, *self.identities)]
        spelt += [f"(?i:{re.escape(one)})" if "@" in one else _phone_pattern(one) for one in self.contacts]
        for handle in self._handles:
            spelt.append(f"(?i:{'@?' if self._is_telling(handle) else '(?:@|(?<=/))'}{re.escape(handle)})")
        spelt += [re.escape(name) for name in self.names if _UNSPACED.search(name) and len(name) > 1]
        return _any_of(spelt, then=r"(?![_-]\w)")

    @cached_property
    def clues(self) -> frozenset[str]:
        """A lower-cased text without any of these does not name it."""
        spelt = {word.lower() for name in self.names for word in WORD.findall(name) if fold(word) in self.name_words}
        stems = {_stem(word) for word in (*spelt, *self.name_words)}
        contacts = {contact.lower() if "@" in contact else contact[-2:] for contact in self.contacts}
        keys = (key.lower().split('"')[0].split("\\")[0] for key in (*self.producer_ids, *self.handles))
        return frozenset({*stems, *contacts, *keys, *self.identities})

    def hits(self, text: str, setting: Setting, key: str = "") -> list[Hit]:
        """In order. `key` is the one under which a JSON object holds the text."""
        if self._is_its_id(text.strip(), key):
            return [Hit(0, len(text), Meaning.SURE)]
        text = _ESCAPE.sub("  ", text)
        quoted, alike = self.wrote.quoted_in(text, setting.at)
        found = [Hit(*span, Meaning.SURE) for span in (*quoted, *(m.span() for m in self._identifiers.finditer(text)))]
        loose = [  # an item's key is made of parts, so a handle there is one of them
            Hit(*match.span(), Meaning.SURE if key == "key" and self._is_telling(match[0]) else Meaning.DOUBTFUL)
            for match in self._loose_handles.finditer(text)
        ]
        named = [h for h in (*self._named(text, setting), *loose) if not any(s <= h.start < e for s, e, _ in found)]
        return sorted(hit for hit in (*found, *named, *(Hit(*span, Meaning.DOUBTFUL) for span in alike)) if hit.meaning)

    def is_sure_in(self, text: str, setting: Setting, key: str = "") -> bool:
        return any(hit.meaning is Meaning.SURE for hit in self.hits(text, setting, key))

    def cut_off_in(self, text: str) -> bool:
        """Whether the text ends part of the way through one of its names or ids."""
        tail = text.rstrip().lower()
        starts = (known[:size] for known in (*self.names, *self._ids) for size in range(_LEAST_CUT, len(known)))
        return any(tail.endswith(f'"{start.lower()}') for start in starts)

    def _is_its_id(self, value: str, key: str) -> bool:
        if value not in self._ids and value.lower() not in {handle.lower() for handle in self.handles}:
            return False
        if (value.isdigit() and len(value) <= 4) or value.lower() in words("ordinary"):
            parts = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", key).lower())
            return any(part.removesuffix("s") in words("person_keys") for part in parts)
        return True

    def _word(self, token: str) -> str | None:
        """The word of a name that the token spells, in any grammatical case."""
        if (folded := fold(token)) in self.name_words:
            return folded
        if is_cyrillic(folded) and any(folded.startswith(_stem(word)) for word in self.name_words):
            return min(self.name_words & decline(folded).bases, default=None)
        return None

    def _named(self, text: str, setting: Setting) -> Iterator[Hit]:
        runs: list[tuple[int, int, tuple[str, ...]]] = []
        joined = {"".join(parts): parts for parts in self._names if len(parts) > 1}
        for token in WORD.finditer(text):
            if parts := joined.get(fold(token[0])):
                runs.append((*token.span(), parts))
            elif word := self._word(token[0]):
                if runs and word not in runs[-1][2] and _WITHIN_A_NAME.fullmatch(text, runs[-1][1], token.start()):
                    runs[-1] = runs[-1][0], token.end(), (*runs[-1][2], word)
                else:
                    runs.append((*token.span(), (word,)))
        for start, end, said in runs:
            if self.is_person or any({*parts} <= {*said} for parts in self._names):
                yield Hit(start, end, self._meaning(text, start, end, said, setting))

    def _meaning(self, text: str, start: int, end: int, said: tuple[str, ...], setting: Setting) -> Meaning:
        others = [one for one in self.namesakes.values() if any({*said} <= {*words_in(name)} for name in one.names)]
        meant = [one for one in others if one.entity_id in setting.entities]
        is_meant, is_full = not self.identities.isdisjoint(setting.entities), len(said) > 1
        is_lower, is_ordinary = text[start:end].islower(), said[0] in words("ordinary")
        if not is_full and is_lower and is_ordinary:
            return Meaning.DOUBTFUL if is_meant else Meaning.OTHER
        after = re.match(r"[ '’](\w+)", text[end : end + 40])
        goes_on = bool(after and after[1].istitle() and len(after[1]) > 1)  # "Erik Larsson", "Target Date"
        beside = [*re.findall(r"(\w+) $", text[max(0, start - 40) : start]), *(after.groups() if after else ())]
        longer = [{*said, word} for word in map(fold, beside) if word not in self.name_words]
        if any(whole <= {*words_in(name)} for whole in longer for one in others for name in one.names):
            return Meaning.OTHER
        if is_meant:
            has_another_surname = goes_on and not is_full and any(len(parts) > 1 for parts in self._names)
            return Meaning.DOUBTFUL if meant or (has_another_surname and self.is_person) else Meaning.SURE
        if is_full:
            if not (near := meant or [one for one in others if setting.chat in one.chats]):
                return Meaning.SURE
            is_open = (not meant and setting.chat in self.chats) or not all(one.has_id for one in near)
            return Meaning.DOUBTFUL if is_open else Meaning.OTHER
        if meant:
            return Meaning.OTHER
        if others or goes_on:
            return Meaning.DOUBTFUL
        if self.is_person:
            is_near = setting.chat in self.chats or setting.speaker in self.speakers
            is_rare = all(len(parts) == 1 for parts in self._names) and not is_listed(said[0])
            return Meaning.SURE if (is_near or is_rare) and not is_ordinary else Meaning.DOUBTFUL
        if is_lower:
            return Meaning.DOUBTFUL
        if after and _OPENS_A_SENTENCE.search(text[max(0, start - 20) : start]):  # where any word has a capital
            is_subject = after[1] in words("verbs") or after[1].endswith(("ed", "s")) or is_cyrillic(after[1])
            return Meaning.SURE if is_subject and not is_ordinary else Meaning.DOUBTFUL
        return Meaning.SURE


def _any_of(patterns: Iterable[str], then: str = "", flags: int = 0) -> re.Pattern[str]:
    longest_first = "|".join(sorted(patterns, key=len, reverse=True)) or "(?!)"
    return re.compile(f"(?<!{_EDGE})(?:{longest_first})(?!{_EDGE}){then}", flags)


def _phone_pattern(phone: str) -> str:
    """With its country code, with a trunk prefix or with neither, and however its digits are grouped."""
    digits = re.sub(r"\D", "", phone)
    country = found[1] if (found := _COUNTRY.match(phone)) else ""
    national = digits[len(country) :].lstrip("0")
    code = rf"(?<!\+\d\d )(?<!\+\d{{3}} )(?:(?:\+|00)?{country}{_BETWEEN_DIGITS})?" if country else ""
    whole = f"{code}(?:[08]{_BETWEEN_DIGITS})?{_BETWEEN_DIGITS.join(national)}"
    return rf"{whole}|\+?\d*{_BETWEEN_DIGITS.join(digits[-9:])}"


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _stem(word: str) -> str:
    """What all cases of a Russian name begin with."""
    return word[: max(2, len(word) - 2)] if is_cyrillic(word) else word
