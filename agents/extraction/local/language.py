"""What every language provides: words tagged from a dictionary and from word lists, and a grammar."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from types import MappingProxyType
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from retold.agents.extraction.local.patterns import ANY
from retold.agents.extraction.local.rules import TAGS, load_phrases, load_tables
from retold.agents.extraction.local.statements import Kin, Name
from retold.agents.extraction.local.words import Word
from retold.schemas.claims import Gender

HOBBY_LISTS = ("@hobby", "@played", "@hobby_verb", "@hobbyist")
_SIGNS = {
    ",": "COMMA BREAK",
    ":": "COLON BREAK",
    "(": "LP BREAK",
    ")": "RP BREAK",
    "=": "EQUALS BREAK",
    "*": "STAR BREAK",
    "/": "SLASH BREAK",
    "&": "and @joint AMPERSAND",
    "+": "and @joint",
    "@": "at",
    "¶": "QUOTATION BREAK",
    "🎂": "@cake BREAK",
    **dict.fromkeys("-–—", "DASH BREAK"),
    **dict.fromkeys(("🙃", "🙄", "🤡", "😒", "/s"), "@sarcasm BREAK"),
}
_NOISE = re.compile(r"[aouhmw]*h[aouhmw]*|u+m+|(h[aei])+h?|[ахе]*х[ахе]+")  # ahh, umm, хахах
_DRAWN_OUT = re.compile(r"([^\W\d])\1{2,}")  # "I looove", "дааа"
_BRANDED = re.compile(r"\d+-?(?!(?:ish|mins?|hrs?|hours?|days?|years?)$)[a-z]{3,}|3m|1[cс]")  # 7-Eleven, 37signals
_PART_OF = {
    "region": ("place",),
    **dict.fromkeys(("woman", "man"), ("given",)),
    **dict.fromkeys(("titled_work", "part_of_work", "plays_works"), ("media",)),
}
# A word that only these lists hold can still be a name or a value: "i work at imdb".
_AROUND_TITLES = frozenset({"@media", "@titled_work", "@part_of_work", "@plays_works", "@instalment"})
_GENDERS: dict[str, Gender | None] = {"female": "female", "male": "male", "either": None}


class Token(NamedTuple):
    """`entries` gives its base form in each word list that holds it."""

    text: str
    start: int
    end: int
    tags: frozenset[str]
    entries: Mapping[str, str] = MappingProxyType({})


def fold(word: str) -> str:
    return word.lower().replace("ё", "е").replace("’", "'")


def is_famous(name: Sequence[Token], before: Token | None) -> bool:
    """Known to all, or with a title such as Saint. Tom Churchill is somebody's friend."""
    titled = any("@royal" in token.tags and "TITLE" in token.tags for token in (name[0], before) if token)
    return "@famous" in name[0].tags or titled


class Language(ABC):
    """Reads `words`, `grammar` and `rules` from the folder of its subclass. `tags` are those that `features` gives."""

    def __init__(self, package: str, tags: Iterable[str], own_kin: Iterable[Kin]) -> None:
        words = load_tables(package, "words")
        self.kin: dict[str, Kin] = {}
        self._spelling: dict[str, str] = words["spelling"]
        self._lists: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        self._prefixes: set[tuple[str, ...]] = set()
        for name, text in words["lists"].items():
            for spellings in _entries(text):
                for word_list in (name, *_PART_OF.get(name, ())):
                    self.learn(f"@{word_list}", spellings)
        for group in words["kin"]:
            for key, gender in _GENDERS.items():
                for spellings in _entries(group.get(key, "")):
                    former = group.get("former", False)
                    kin = Kin(spellings[0], group.get("relation"), group.get("role"), gender, former)
                    self._learn_kin(kin, spellings)
        lists = {name for entries in self._lists.values() for name in entries}
        self.tags = {*TAGS, *tags, *lists, *" ".join(_SIGNS.values()).split()}
        self.phrases = load_phrases(package, self.tags)
        for kin in own_kin:
            self._learn_kin(kin, [kin.label or ""])
        self._often_mistyped = [
            key[0]
            for key, lists in self._lists.items()
            if len(key) == 1 and not lists.keys().isdisjoint(("@cue", "@job", "@diet", "@language"))
        ]
        self._spelled = lru_cache(maxsize=20_000)(self._spell_out)

    @abstractmethod
    def features(self, word: str) -> set[str]:
        """The lemmas (`~live`) and grammatical tags of a folded word. `UNK` if the dictionary lacks it."""

    @abstractmethod
    def value(self, predicate: str, tokens: Sequence[Token], before: Token | None) -> str:
        """The base form of a value. `before` is the token that governs it."""

    @abstractmethod
    def name(self, tokens: Sequence[Token], before: Token | None) -> Name:
        """The base form of a person's name."""

    def cues(self, tokens: Sequence[Token]) -> set[str]:
        """The word lists that a sentence draws on."""
        return {tag for tag in frozenset[str]().union(*(token.tags for token in tokens)) if tag[0] == "@"}

    def key(self, word: str) -> str:
        """How a word of a longer entry is filed."""
        return word

    def split(self, word: str) -> list[str]:
        """The standard words that a folded one stands for: "im" is "i am"."""
        word = _DRAWN_OUT.sub(r"\1", word) if len(word) > 3 else word
        return self._spelling.get(word, word).split()

    def learn(self, word_list: str, spellings: Sequence[str]) -> None:
        for spelling in spellings:
            parts = fold(spelling).replace("-", " ").split()
            self._lists["-".join(parts),].setdefault(word_list, spellings[0])
            for key in (tuple(parts), tuple(map(self.key, parts))) if len(parts) > 1 else ():
                self._lists[key].setdefault(word_list, spellings[0])
                self._prefixes.update(key[:length] for length in range(1, len(key)))

    def _learn_kin(self, kin: Kin, spellings: Sequence[str]) -> None:
        self.kin[spellings[0]] = kin
        self.learn("@kin", spellings)
        if kin.relation:
            self.learn("@couple" if kin.relation == "couple" else f"@{kin.role}", spellings)  # @partner is in business

    def tokens(self, words: Sequence[Word]) -> list[Token]:
        tokens = [token for index, word in enumerate(words) for token in self._tagged(word, index == 0)]
        joined, at = [], 0
        while at < len(tokens):
            length, entries = self._longest_entry(tokens, at) if "OPENS_ENTRY" in tokens[at].tags else (1, {})
            joined.append(_joined(tokens[at : at + length], entries) if entries else tokens[at])
            at += length
        return _without_titles(_without_announced_title(joined))

    def _tagged(self, word: Word, initial: bool) -> Iterator[Token]:
        text, kind, start, end, quoted = word
        if kind in ("SIGN", "SMILE"):
            yield Token(text, start, end, frozenset({ANY, *_SIGNS.get(text, "BREAK").split()}))
        elif kind not in ("WORD", "ABBREVIATION"):
            yield Token(text, start, end, frozenset({ANY, kind}))
        else:
            for spelled, tags, entries in self._spelled(text, initial):
                yield Token(spelled, start, end, tags | {"QUOTED"} if quoted else tags, entries)

    def _spell_out(self, text: str, initial: bool) -> list[tuple[str, frozenset[str], dict[str, str]]]:
        folded = fold(text).replace(".", "") if text.endswith(".") else fold(text)
        parts, words = self.split(folded), []
        for index, part in enumerate(parts):
            tags, entries = self._analyse(part)
            own = index == 0 and folded.startswith(part)
            if own and text[0].isupper():
                shouted = text.isupper() and "COMMON" in tags and len(text) > 3
                tags |= {"TITLE"} if initial or shouted or "@stop" in tags else {"TITLE", "CAP"}
                if text.isupper() and not tags & {"@given", "@stop"}:
                    tags |= {"ACRONYM"}
            words.append((text if parts == [folded] else text[: len(part)] if own else part, tags, entries))
        return words

    def _analyse(self, word: str) -> tuple[frozenset[str], dict[str, str]]:
        tags = {ANY, "WORD", word}
        if word[0].isdecimal():
            year = len(word) == 4 and word.isdecimal() and word[:2] in ("19", "20")
            tags |= {"BRANDED"} if _BRANDED.fullmatch(word) else set()
            return frozenset({*tags, "YEAR" if year else "NUM" if word.isdecimal() else "ORDINAL"}), {}
        tags |= self.features(word)
        entries = self._listed(word, tags)
        if "UNK" in tags and not entries and (meant := self._meant(word)):
            tags |= {meant, "TYPO", *self.features(meant)}
            entries = self._listed(meant, tags)
        if entries.keys() - _AROUND_TITLES and "TYPO" not in tags:
            tags.discard("UNK")
        if "@kin" in self._lists.get((word,), ()) and "COMMON" not in tags:
            tags.discard("PLURAL")  # "sis"
        if "@stop" in entries:
            tags -= {"NOUN", "ADJ", "UNK", "@given", "@place", "@town"}
            entries = {name: base for name, base in entries.items() if name not in ("@place", "@town")}
        if "@interjection" in entries or ("UNK" in tags and _NOISE.fullmatch(word)):
            tags = {*tags, "BREAK", "@no_name"} - {"UNK"}
        if any((tag.lstrip("~"),) in self._prefixes for tag in tags):
            tags.add("OPENS_ENTRY")
        return frozenset(tags | entries.keys()), entries

    def _listed(self, word: str, tags: set[str]) -> dict[str, str]:
        entries: dict[str, str] = {}
        for form in (*sorted(tag[1:] for tag in tags if tag[0] == "~"), word):
            listed = self._lists.get((form,), {})
            entries |= listed if form == word else self.inflected(listed, tags)
        return entries

    def inflected(self, listed: dict[str, str], tags: set[str]) -> dict[str, str]:
        """The entries of a lemma that also hold for a form with these tags."""
        return listed

    def _meant(self, word: str) -> str | None:
        """The word that is one slip of the finger away. In a short word only a swap counts."""
        if len(word) < 4:
            return None
        found = process.extractOne(word, self._often_mistyped, scorer=OSA.distance, score_cutoff=1)
        return found[0] if found and (len(word) > 5 or sorted(word) == sorted(found[0])) else None

    def _longest_entry(self, tokens: Sequence[Token], at: int) -> tuple[int, dict[str, str]]:
        best: tuple[int, dict[str, str]] = (1, {})
        keys: list[tuple[str, ...]] = [()]
        for length, token in enumerate(tokens[at : at + 5], 1):
            longer = [(*key, form) for key in keys for form in _forms(token.text, token.tags)]
            if length > 1 and (whole := next((key for key in longer if key in self._lists), None)):
                best = length, self._lists[whole]
            if not (keys := [key for key in longer if key in self._prefixes]):
                break
        return best


def hidden(run: Sequence[Token]) -> Token:
    """One token for words that are not the writer's own."""
    return Token("¶", run[0].start, run[-1].end, frozenset({ANY, "QUOTATION", "BREAK"}))


def _without_announced_title(tokens: list[Token]) -> list[Token]:
    """Hides the rest of the clause after "a song called", and after "watching" where capitals show a title."""
    for at in range(1, len(tokens) - 1):
        if "@first_person" not in tokens[at].tags:
            continue
        before, first, second = (token.tags for token in tokens[at - 1 : at + 2])
        titled = "@titled" in before and any("@artwork" in token.tags for token in tokens[max(0, at - 4) : at])
        capital = {"CAP", "COMMON"} <= second if "i" in first else "TITLE" in first
        if titled or (capital and before & {"@artwork", "@consumes"} and not tokens[at - 1].text.isupper()):
            ends = (end for end in range(at, len(tokens)) if tokens[end].tags & {"BREAK", "@joint"})
            end = next((end for end in ends if end > at and "TITLE" not in tokens[end].tags), len(tokens))
            return [*tokens[:at], hidden(tokens[at:end]), *tokens[end:]]
    return tokens


def _without_titles(tokens: list[Token]) -> list[Token]:
    """A farce called Henry's Wife Mabel says nothing of a marriage, so it is hidden as a quotation is."""
    if not any(not token.tags.isdisjoint(("CAP", "QUOTED")) for token in tokens):
        return tokens
    kept: list[Token] = []
    for capitalised, group in groupby(tokens, lambda token: not token.tags.isdisjoint(("TITLE", "POSS", "QUOTED"))):
        run = list(group)
        if capitalised and _is_title(run, tokens):
            run = [hidden(run)]
        kept += run
    return kept


def _is_title(run: Sequence[Token], sentence: Sequence[Token]) -> bool:
    if any({"@kin", "QUOTED"} <= token.tags for token in run):
        return sum("QUOTED" in token.tags for token in run) > 1
    if (
        len(run) < 3 - ("i" in run[0].tags)
        or len(run) == len(sentence)
        or any("ACRONYM" in token.tags for token in run)
    ):
        return False
    # "Tom's Mom" and "St Mary's Hospital" are no titles.
    kin = any({"@kin", "CAP"} <= t.tags and (len(run) > 4 or "@term_of_address" not in t.tags) for t in run[1:])
    inside = run[0] is not sentence[0] or any("@public" in token.tags for token in sentence)
    if not inside and any(token.tags & {"is", "am"} for token in run):  # "My Name Is Earl was funny"
        inside = "@finite" in sentence[len(run)].tags
    statement = not run[0].tags.isdisjoint(("my", "i")) and {"CAP", "COMMON"} <= run[1].tags
    return (kin and any("POSS" in token.tags for token in run)) or (inside and statement)


@lru_cache(maxsize=20_000)
def _forms(text: str, tags: frozenset[str]) -> tuple[str, ...]:
    lemmas = () if "@stop" in tags else sorted(tag[1:] for tag in tags if tag[0] == "~")
    return tuple(dict.fromkeys((fold(text).rstrip("."), *lemmas)))


def _joined(parts: Sequence[Token], entries: Mapping[str, str]) -> Token:
    """One token for an entry of several words, with their grammatical tags. A rule spells it `real_estate`."""
    text = " ".join(part.text for part in parts)
    if "@idiom" in entries:  # no rule may take it for a value
        return Token(text, parts[0].start, parts[-1].end, frozenset({ANY, "WORD", "@idiom"}))
    tags = {ANY, "WORD", fold(text).replace(" ", "_"), *entries}
    tags |= {tag for part in parts for tag in part.tags if tag.isupper()}
    tags -= {"UNK", "VERB", "BREAK", "PAST", "THIRD", "TYPO"}
    if "TITLE" not in parts[0].tags:
        tags -= {"TITLE", "CAP"}
    if "@interjection" in entries:
        tags.add("BREAK")
    return Token(text, parts[0].start, parts[-1].end, frozenset(tags), entries)


def _entries(text: str) -> Iterator[list[str]]:
    """Entries are separated by commas or lines. `wife/wifey` is a base form and another spelling."""
    for entry in text.replace("\n", ",").split(","):
        if entry.strip():
            yield entry.strip().split("/")
