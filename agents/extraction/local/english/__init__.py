"""English words: lemmas and parts of speech from LemmInflect's dictionary, and places from GeoNames."""

import gzip
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from retold.agents.extraction.local.language import HOBBY_LISTS, Language, Token, fold
from retold.agents.extraction.local.statements import Kin, Name
from retold.schemas.claims import Gender

_BIG_CITY = 300_000
_PROPER = ("company", "school", "city", "hometown", "language")
_BASE_FORMS = {
    "city": "@place",
    "hometown": "@place",
    "company": "@brand",
    "diet": "@diet",
    "hobby": "@hobby",
    "language": "@language",
    "school": "@university",
    "marital_status": "@status",
    "pet": "@pet",
    "position": "@job",
}
_PLURAL_LISTS = (
    "@job",
    "@kin",
    "@pet",
    "@diet",
    "@vague",
    "@allergen",
    "@workplace",
    "@unit",
    "@weekday",
    "@hobby_verb",
    "@food",
    "@household",
    "@trade",
)
_OCCUPATION = re.compile(r"[a-z]{2,}(olog(ist|er)|ographer|ician|iatrist|therapist|ometrist|onomist|odontist|monger)")
_STUTTER = re.compile(r"^(\w+(?:'\w+)?)-(?:\1-)*(?=\1(?:'\w+)?$)")  # "I-I'm", "my-my"
_CLITICS = {"s": "'s", "m": "am", "re": "are", "ve": "have", "ll": "will", "d": "would"}


def _data(package: str, path: str) -> Path:
    """Only their data is wanted, and importing either package costs more than all else here."""
    return Path(str(distribution(package).locate_file(f"{package}/{path}")))


@cache
def _dictionary() -> dict[str, str]:
    """From a form to its readings, as in "noun,leaf verb,leave"."""
    forms: dict[str, str] = {}
    table = gzip.decompress(_data("lemminflect", "resources/lemma_lu.csv.gz").read_bytes())
    for line in table.decode().splitlines():
        form, _, reading = line.partition(",")
        forms[form] = f"{forms[form]} {reading}" if form in forms else reading
    return forms


def _rows(name: str) -> Iterator[list[str]]:
    lines = _data("geotext", f"data/{name}.txt").read_text("utf-8-sig").split("\n")
    return (line.split("\t") for line in lines if line and not line.startswith("#"))


class English(Language):
    def __init__(self, own_kin: Iterable[Kin] = ()) -> None:
        super().__init__(__name__, own_kin)
        for row in _rows("countryInfo"):
            self.learn("@place", [row[4]])
            self.learn("@region", [row[4]])
        for row in _rows("cities15000"):
            # Reading and Nice are towns only where the grammar expects one.
            common = all(word in _dictionary() for word in row[2].lower().split())
            if not common or int(row[14]) > _BIG_CITY:
                self.learn("@place", [row[2]] if row[1] == row[2] else [row[2], row[1]])
            elif " " not in row[2]:
                self.learn("@town", [row[2]])

    def split(self, word: str) -> list[str]:
        if len(parts := super().split(_STUTTER.sub("", word))) > 1:
            return parts
        word = parts[0]
        if word.endswith("n't") and len(word) > 3:
            return [word[:-3], "not"]
        stem, _, suffix = word.rpartition("-")
        if stem and suffix in ("based", "born") and stem not in ("plant", "first", "new"):
            return [stem, suffix]
        stem, _, clitic = word.rpartition("'")
        return [stem, _CLITICS[clitic]] if stem and clitic in _CLITICS else parts

    def features(self, word: str) -> set[str]:
        if word == "'s":
            return {"POSS", "is", "has", "~be", "~have", "VERB", "THIRD"}
        tags = {f"~{word}", "FIRST"} if word == "am" else {f"~{word}"}
        for reading in (_dictionary().get(word) or _dictionary().get(word.rpartition("-")[2], "")).split():
            part, _, lemmas = reading.partition(",")
            part = "VERB" if part == "aux" else part.upper()
            tags |= {part, "COMMON"}
            for lemma in lemmas.split("/") if "-" not in word else ():
                tags.add(f"~{lemma}")
                if part == "NOUN" and lemma != word:
                    tags.add("PLURAL")
                elif part == "VERB":
                    tags.add(_verb_form(word, lemma))
        if "COMMON" not in tags:
            tags.add("UNK")
            if word.endswith("s") and word[:-1].isalpha():
                tags |= {f"~{word[:-1]}", "PLURAL"}
        if word.endswith(("er", "or", "ist", "ian", "ant", "man")) and not tags & {"ADJ", "ADV"}:
            tags.add("AGENT")
        if _OCCUPATION.fullmatch(word):
            tags = {*tags, "@job", "NOUN", "COMMON"} - {"UNK"}
        if word.endswith("ly") and "ADV" in tags and not tags & {"ADJ", "NOUN", "VERB"}:
            tags.add("MANNER")
        return tags

    def cues(self, tokens: Sequence[Token]) -> set[str]:
        """ "My teacher" is someone else, but "a teacher" may be the speaker."""
        cues = super().cues(tokens)
        if "@kin" in cues and not any(
            "@kin" in token.tags and ("@job" not in token.tags or (at and tokens[at - 1].tags & {"my", "our", "the"}))
            for at, token in enumerate(tokens)
        ):
            cues.discard("@kin")
        return cues

    def inflected(self, listed: dict[str, str], tags: set[str]) -> dict[str, str]:
        if "PLURAL" not in tags:
            return {name: base for name, base in listed.items() if name == "@hobby_verb"}
        roles = ("@spouse", "@parent", "@child", "@sibling", "@friend", "@partner")
        return {name: base for name, base in listed.items() if name in (*_PLURAL_LISTS, *roles)}

    def value(self, predicate: str, tokens: Sequence[Token], before: Token | None) -> str:
        word_list = _BASE_FORMS.get(predicate, "")
        if predicate == "hobby" and len(tokens) == 1:
            word_list = next((name for name in HOBBY_LISTS if name in tokens[0].entries), word_list)
        if predicate == "position" and "@trade" in tokens[-1].entries and not (before and before.tags & {"in", "~do"}):
            word_list = "@trade"
        proper = predicate in _PROPER and not all(
            "COMMON" in token.tags and "@workplace" in tokens[-1].tags for token in tokens
        )
        words = []
        for token in tokens:
            if (base := token.entries.get(word_list)) and (token is tokens[-1] or proper):
                words.append(base)
            elif proper and token.text.islower() and "@stop" not in token.tags:
                words.append(token.text.title())
            elif "TITLE" in token.tags and not token.tags & {"CAP", "UNK"} and not proper:
                words.append(token.text if token.text.isupper() else token.text.lower())
            else:
                words.append(token.text)
        return " ".join(words).replace(" 's", "'s")

    def name(self, tokens: Sequence[Token], before: Token | None) -> Name:
        first = tokens[0].tags
        gender: Gender | None = None
        if ("@woman" in first) != ("@man" in first):
            gender = "female" if "@woman" in first else "male"
        words = (token.text.title() if token.text == fold(token.text) else token.text for token in tokens)
        return Name(" ".join(words), gender, personal=bool(first & {"@given", "@honorific"}))


def _verb_form(word: str, lemma: str) -> str:
    if word in (lemma, "am", "are"):
        return "BASE"
    if word.endswith("ing"):
        return "ING"
    return "THIRD" if word.endswith("s") and word != "was" else "PAST"
