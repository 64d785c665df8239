"""Folds away what does not tell words apart: case, diacritics, emoji and the choice of transliteration."""

import re
import unicodedata

_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "’": "'", "ʼ": "'"}
)
# The breve of й makes another letter, so it stays. Other scripts' marks are vowels, and lie outside this range.
_DIACRITIC = re.compile("(?<!и)\u0306|[\u0300-\u0305\u0307-\u036f]")
_EMOJI_PART = re.compile("[\ufe00-\ufe0f\u20e3\U0001f3fb-\U0001f3ff]")
_CYRILLIC = re.compile("[\u0400-\u04ff]")
_ROMAN = str.maketrans(
    dict(zip("абвгдезийклмнопрстуфхыэіґ", "abvgdeziyklmnoprstufhyeig", strict=True))
    | {"ж": "zh", "ц": "ts", "ч": "ch", "ш": "sh", "щ": "shch", "ю": "yu", "я": "ya", "є": "ye"}
    | {"ь": "", "ъ": ""}
)
_SOUND_RULES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        ("shch|sch", "sch"),
        ("tch", "ch"),
        ("kh", "h"),
        ("ph", "f"),
        ("th", "t"),
        ("x", "ks"),
        ("ck|c(?!h)", "k"),
        ("w", "v"),
        ("tz", "ts"),
        ("off$", "ov"),
        ("[iyj]+", "i"),
        ("ie(?=.)|(?<=.)io(?=.)", "e"),  # Yelena, Vasiliev, Fyodor
    )
)


def fold(text: str) -> str:
    """Lower case and single spaces, with no diacritics, emoji or invisible characters."""
    if not text.isascii():
        text = "".join(map(_visible, _EMOJI_PART.sub("", text)))
        text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
        text = unicodedata.normalize("NFC", _DIACRITIC.sub("", text)).translate(_PLAIN)
    return " ".join(text.lower().split())


def _visible(character: str) -> str:
    category = unicodedata.category(character)
    return " " if category == "So" else "" if category == "Cf" else character


def split_words(folded: str, keep: str = "") -> list[str]:
    """Runs of letters and digits. Unlike a regular expression's word, this keeps the vowel signs of Hindi."""
    return "".join(
        c if c.isalnum() or c in keep or unicodedata.category(c).startswith("M") else " "
        for c in folded.replace("'", "")
    ).split()


def verbatim(name: str) -> str:
    """The key of a name with no letter or digit in it, such as an emoji."""
    return "".join(name.replace("\ufe0f", "").split()) or name


def is_cyrillic(word: str) -> bool:
    return _CYRILLIC.search(word) is not None


def romanize(folded: str) -> str:
    return folded.translate(_ROMAN)


def sound(word: str) -> str:
    """One string for a Russian word and its usual transliterations. Too loose to compare English words by."""
    word = romanize(word)
    for pattern, replacement in _SOUND_RULES:
        word = pattern.sub(replacement, word)
    return word
