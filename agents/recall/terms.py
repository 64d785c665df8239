"""The terms of a text: English and Russian stems, and pairs of characters for scripts that have no spaces."""

import re
import threading
import tomllib
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files

import Stemmer

from retold.schemas.base import Frozen

MAX_TERMS = 2000
_MAX_WORD = 40

# Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han, and Hangul, whose particles join the word.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002ffff"
_MARKS = "\u0900-\u0963\u0966-\u0dff"  # Indic vowel signs, which \w leaves out
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_MARKS}])+)")
_ASCII_WORD = re.compile(f"([a-z0-9]{{1,{_MAX_WORD}}})[a-z0-9]*")
_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+|\u0301|[\u0591-\u05c7\u064b-\u065f]")
_STEMMERS = {"en": Stemmer.Stemmer("english", 0), "ru": Stemmer.Stemmer("russian", 0)}
_STEMMING = threading.Lock()  # a stemmer keeps state


class Lexicon(Frozen):
    stop: str
    framing: str
    months: str
    doubtful_months: str
    before_month: str
    asks_when: str
    asks_where: str
    asks_of_both: str
    names_a_place: str
    tells_when: str
    first_person: str
    irregular: dict[str, str]
    predicates: dict[str, str]


@cache
def lexicons() -> tuple[Lexicon, ...]:
    texts = ((files(__package__) / f"{language}.toml").read_text("utf-8") for language in _STEMMERS)
    return tuple(Lexicon.model_validate(tomllib.loads(text)) for text in texts)


@cache
def listed(name: str) -> frozenset[str]:
    """One of the word lists, of all languages."""
    return frozenset(word for lexicon in lexicons() for word in getattr(lexicon, name).split())


@cache
def pattern(name: str, *, only_ascii: bool = False) -> re.Pattern[str]:
    """One of the patterns, of all languages. It is for folded text, and twice as quick if that is known to be ASCII."""
    if only_ascii:
        return re.compile(getattr(lexicons()[0], name), re.VERBOSE | re.ASCII)
    return re.compile("|".join(getattr(lexicon, name) for lexicon in lexicons()), re.VERBOSE)


@cache
def _regular() -> dict[str, str]:
    return {form: base for lexicon in lexicons() for base, forms in lexicon.irregular.items() for form in forms.split()}


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).replace("ё", "е")


def words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    found: list[str] = []
    for run, word in _WORD.findall(fold(text)):
        found += [word[:_MAX_WORD]] if word else [*run, *(run[at : at + 2] for at in range(len(run) - 1))]
    return found


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    word = _regular().get(word, word)
    with _STEMMING:
        return str(_STEMMERS["ru" if "а" <= word[0] <= "я" else "en"].stemWord(word))


def terms(text: str) -> list[str]:
    stop = listed("stop")
    return [stem(word) for word in words(text) if word not in stop][:MAX_TERMS]
