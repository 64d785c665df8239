"""Tells a name's given name from its surname, for gender and for kinship."""

import re
from collections.abc import Iterable

from retold.agents.names.comparison import same_word
from retold.agents.names.declension import decline
from retold.agents.names.lexicon import lexicon
from retold.agents.names.parsing import Word, parse
from retold.agents.names.spelling import sound
from retold.schemas.claims import Gender

_FEMININE = re.compile(r"(?<=..(?:ov|ev|in))a$|(?<=sk)aia$")
_MASCULINE = re.compile(r"..([oe]v|ski)$")
_DAUGHTER = re.compile(r"(v|ch)n[aeiou]+$")


def share_surname(a: str, b: str) -> bool:
    one, other = _surname(a), _surname(b)
    if one is None or other is None:
        return False
    if same_word(one, other) or _masculine(one.text) == _masculine(other.text):
        return True
    russian = any(word.cyrillic or word.transliterated for word in (one, other))
    return russian and bool(set(map(_masculine, one.sounds)) & set(map(_masculine, other.sounds)))


def gender_of_name(name: str) -> Gender | None:
    """None unless the title, the given name or a Russian ending leaves no doubt."""
    parsed, surname = parse(name), _surname(name)
    others = [word for word in parsed.full_words if word is not surname]
    if parsed.title_gender or not others:
        return parsed.title_gender
    given = others[0]
    if gender := _given_gender(given):
        return gender
    if not given.cyrillic and all(name.spelling.isascii() for name in given.names | given.short_for):
        return None
    if patronymic := next((word for word in others[1:] if _is_patronymic(word, len(others) + 1)), None):
        return "female" if _DAUGHTER.search(sound(patronymic.text)) else "male"
    return _agreed(map(_surname_gender, surname.forms)) if surname else None


def _surname(name: str) -> Word | None:
    words = [word for word in parse(name).full_words if word.text not in lexicon().suffixes]
    words = words[:1] + [word for word in words[1:] if not _is_patronymic(word, len(words))]
    if len(words) < 2:
        return None
    first, last = words[0], words[-1]
    # Many English surnames are also men's given names, so "Priya James" is not read backwards.
    backwards = (
        not _is_given(first)
        and _is_given(last)
        and (first.cyrillic or first.transliterated or _given_gender(last) == "female")
    )
    return first if backwards or re.match(r"\s*[^\s,]+,", name) else last


def _is_given(word: Word) -> bool:
    return bool(word.names or word.short_for or (word.cyrillic and decline(word.text).gender))


def _is_patronymic(word: Word, among: int) -> bool:
    if word.cyrillic:
        return decline(word.text).patronymic
    # Alone with a given name, Abramovich is a surname.
    return word.text.endswith(("ovna", "evna")) or (among > 2 and word.text.endswith("vich"))


def _given_gender(word: Word) -> Gender | None:
    if word.forms & lexicon().unisex:
        return None
    if names := word.names or word.short_for:
        return _agreed(name.gender for name in names)
    return decline(word.text).gender if word.cyrillic else None


def _surname_gender(form: str) -> Gender | None:
    spoken = sound(form)
    return "female" if _FEMININE.search(spoken) else "male" if _MASCULINE.search(spoken) else None


def _masculine(spoken: str) -> str:
    return _FEMININE.sub(lambda ending: "i" if ending[0] == "aia" else "", spoken)


def _agreed(genders: Iterable[Gender | None]) -> Gender | None:
    distinct = set(genders)
    return distinct.pop() if len(distinct) == 1 else None
