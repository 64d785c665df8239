"""Says how alike two people's names are, and gives the keys under which alike names meet in an index."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import combinations, product

from retold.agents.names.parsing import Name, Word, parse
from retold.agents.names.spelling import sound

_KEY_LENGTH = 48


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
    if len(one.words) == len(other.words) and _fits(one.words, other.words, same_word):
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


def same_word(a: Word, b: Word) -> bool:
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
        return same_word(short, long)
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
