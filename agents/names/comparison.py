"""Says how alike two people's names are, what a name says of gender and kinship, and the keys that index it."""

import re
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import combinations, product

from retold.agents.names.declension import decline
from retold.agents.names.lexicon import lexicon
from retold.agents.names.parsing import Name, Word, parse
from retold.agents.names.spelling import sound
from retold.schemas.claims import Gender

_KEY_LENGTH = 48
_FEMININE = re.compile(r"(?<=..(?:ov|ev|in))a$|(?<=sk)aia$")
_MASCULINE = re.compile(r"..([oe]v|ski)$")
_DAUGHTER = re.compile(r"(v|ch)n[aeiou]+$")


class Likeness(IntEnum):
    NONE = 0
    NICKNAME = 1  # as PART or SAME, through a nickname
    PART = 2  # every word of the shorter is in the longer
    SAME = 3


@lru_cache(maxsize=1 << 14)
def likeness(a: str, b: str) -> Likeness:
    """Symmetric, and not transitive: Саша is like both Александр and Александра."""
    one, other = parse(a), parse(b)
    if {one.title_gender, other.title_gender} == {"female", "male"}:
        return Likeness.NONE
    if one.whole == other.whole:
        return Likeness.SAME if one.whole.strip() else Likeness.NONE
    if not one.words or not other.words:
        return Likeness.NONE
    if not _within(one, other, _same_or_nickname):
        return Likeness.NONE
    if len(one.words) == len(other.words) and _fits(one.words, other.words, _same_word):
        return Likeness.SAME
    return Likeness.PART if _within(one, other, _same_or_initial) else Likeness.NICKNAME


@lru_cache(maxsize=1 << 14)
def index_keys(name: str) -> frozenset[str]:
    """Any two alike names share one of these."""
    parsed = parse(name)
    return frozenset({_whole_key(parsed)}.union(*map(_word_keys, parsed.full_words)))


@lru_cache(maxsize=1 << 14)
def full_keys(name: str) -> frozenset[str]:
    """Any two alike names of two or more full words share one of these. Few other names do."""
    parsed = parse(name)
    keys = [_word_keys(word) for word in parsed.full_words]
    if len(keys) < 2:
        return frozenset()
    pairs = {" ".join(sorted(pair)) for two in combinations(keys, 2) for pair in product(*two)}
    return frozenset(pairs | {_whole_key(parsed)})


def word_count(name: str) -> int:
    """Without titles, initials and emoji. A tag with a number, or an id, is one word."""
    parsed = parse(name)
    if parsed.words:
        return len(parsed.full_words)
    return int(any(len(part) > 1 and any(map(str.isalnum, part)) for part in parsed.whole.split(".")))


def _same_word(a: Word, b: Word) -> bool:
    if a.initial != b.initial:
        return False
    if a.forms & b.forms or a.names & b.names:
        return True
    # Sound counts only where there was a transliteration: Tony is not Toni, nor Jan Ian.
    return bool(a.sounds & b.sounds) and (
        a.cyrillic != b.cyrillic or (a.transliterated and b.transliterated) or _same_short_form(a, b)
    )


def _same_short_form(a: Word, b: Word) -> bool:
    """Katya and Katia."""
    return not a.cyrillic and any(not name.spelling.isascii() for name in a.short_for & b.short_for)


def _same_or_initial(short: Word, long: Word) -> bool:
    if not short.initial or long.initial:
        return _same_word(short, long)
    if short.cyrillic == long.cyrillic:
        return long.text.startswith(short.text)
    return any(whole.startswith(start) for start in short.sounds if start for whole in long.sounds)


def _same_or_nickname(short: Word, long: Word) -> bool:
    if _same_or_initial(short, long) or short.short_for & long.names or long.short_for & short.names:
        return True
    # Bob is Rob. But Lisa is a name of its own, and so is not Beth.
    return bool(short.short_for & long.short_for) and not short.names and not long.names


def _within(a: Name, b: Name, match: Callable[[Word, Word], bool]) -> bool:
    return _fits(a.words, b.words, match) or _fits(b.words, a.words, match)


def _fits(short: Sequence[Word], long: Sequence[Word], match: Callable[[Word, Word], bool]) -> bool:
    """Whether each word of `short` has a word of `long` to itself."""
    if not short or len(short) > len(long):
        return not short
    return any(
        match(short[0], word) and _fits(short[1:], [*long[:i], *long[i + 1 :]], match) for i, word in enumerate(long)
    )


def _word_keys(word: Word) -> set[str]:
    given = {sound(name.spelling) for name in word.names | word.short_for}
    return {key[:_KEY_LENGTH] for key in word.sounds | given}


def _whole_key(name: Name) -> str:
    # By sound, so that a one-word name needs no second key.
    return sound(name.whole)[:_KEY_LENGTH]


def share_surname(a: str, b: str) -> bool:
    one, other = _surname(a), _surname(b)
    if one is None or other is None:
        return False
    if _same_word(one, other) or _masculine(one.text) == _masculine(other.text):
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
