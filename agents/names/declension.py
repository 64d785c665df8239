"""Finds the nominative of a Russian name."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from retold.agents.names.lexicon import lexicon
from retold.agents.names.spelling import fold
from retold.schemas.claims import Gender

if TYPE_CHECKING:
    from pymorphy3 import MorphAnalyzer

_NAME_TAGS = frozenset({"Name", "Surn", "Patr"})
_GENDERS: dict[str, Gender] = {"femn": "female", "masc": "male"}
# Below this a nominative reading is a curiosity: Петра is nearly always a form of Пётр.
_LIKELY = 0.1


@dataclass(frozen=True)
class Declension:
    nominative: bool
    bases: frozenset[str]  # what the word would be in the nominative, were it in another case
    patronymic: bool
    gender: Gender | None  # of a given name or patronymic that the dictionary is sure of


@cache
def analyzer() -> "MorphAnalyzer":
    from pymorphy3 import MorphAnalyzer

    return MorphAnalyzer()


@lru_cache(maxsize=1 << 16)
def decline(word: str) -> Declension:
    parses = [p for p in analyzer().parse(word) if p.tag.POS in ("NOUN", "ADJF") and "plur" not in p.tag]
    # The clipped vocative belongs to nicknames: Маш is Маша, but Динар is not Динара.
    parses = [p for p in parses if p.tag.case != "voct" or lexicon().nicknames.find(fold(p.normal_form))]
    parses = [p for p in parses if _NAME_TAGS & p.tag.grammemes] or parses
    # Not the dictionary's normal form, which turns a woman's surname into a man's.
    bases = {fold(base.word) for p in parses if p.tag.case != "nomn" and (base := p.inflect({"nomn"}))}
    plain = [p for p in parses if p.tag.case == "nomn"]
    known = analyzer().word_is_known(word)
    # The word lists outrank the dictionary, for which Александра is a genitive and Анне a name of its own.
    nominative = is_listed(word) or (
        not any(map(is_listed, bases))
        and (
            not bases
            or sum(p.score for p in plain) >= _LIKELY * sum(p.score for p in parses)
            or (not known and word.endswith(("а", "я")))  # likelier a woman than a man's genitive
        )
    )
    readings = (plain or parses) if nominative else parses
    genders = {
        _GENDERS.get(str(p.tag.gender)) if "ms-f" not in p.tag and "Surn" not in p.tag else None
        for p in readings
        if _NAME_TAGS & p.tag.grammemes
    }
    return Declension(
        nominative=nominative,
        bases=frozenset(bases),
        patronymic=any("Patr" in p.tag for p in readings),
        gender=genders.pop() if known and len(genders) == 1 else None,
    )


def is_listed(word: str) -> bool:
    return bool(lexicon().given_names.find(word) or lexicon().nicknames.find(word))
