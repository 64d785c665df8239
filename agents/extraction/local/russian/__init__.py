"""Russian words: lemmas, cases and base forms from pymorphy3."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from retold.agents.extraction.local.language import HOBBY_LISTS, Language, Token, fold, is_famous
from retold.agents.extraction.local.patterns import ANY
from retold.agents.extraction.local.rules import load_tables
from retold.agents.extraction.local.statements import Kin, Name
from retold.agents.extraction.local.words import Word
from retold.agents.names import gender_of_name
from retold.agents.names.declension import analyzer, is_listed
from retold.agents.names.lexicon import lexicon
from retold.schemas.claims import Gender

_FORMS = load_tables(__name__, "forms")
_CASES, _TAGS, _VERB_TAGS = _FORMS["cases"], _FORMS["tags"], _FORMS["verb_tags"]
_PROPER_TAGS = frozenset({"Name", "Surn", "Patr", "Geox", "Orgn", "Trad"})
_CYRILLIC = re.compile("[а-я]")
_UNPARSABLE = re.compile("[^а-яёa-z0-9 -]")  # pymorphy3 raises on letters that Unicode gives no name
_POSSESSIVE = re.compile("(.{2,})ин(а|у|ы|ой|ого|ому|ым)?")
_TRADE = re.compile(".{2,}(олог|иатр|терапевт|инженер|техник|монтажник|дизайнер|менеджер|аналитик|оператор)")
_TOWN = re.compile(".{3,}(ск|бург)(е|а|у|ом)?")
_CASE_ENDING = re.compile("(ом|ой|ей|[аеиуыю])$")


@lru_cache(maxsize=20_000)
def _parses(word: str) -> list[Any]:
    """Without rare readings that fit every case: initials, abbreviations, and "Ани" as a name of its own."""
    parses = analyzer().parse(_UNPARSABLE.sub("x", word))
    parses = [parse for parse in parses if not parse.tag.grammemes & {"Init", "Abbr", "Arch"}] or parses
    if any("Name" in parse.tag and is_listed(fold(parse.normal_form)) for parse in parses) and not is_listed(
        fold(word)
    ):
        # Вадима is a form of Вадим, and not the rare woman's name.
        parses = [parse for parse in parses if "Name" not in parse.tag or is_listed(fold(parse.normal_form))]
    if word not in _FORMS["undeclined"] and any("Name" in parse.tag and "Fixd" not in parse.tag for parse in parses):
        return [parse for parse in parses if not {"Name", "Fixd"} <= parse.tag.grammemes]
    return list(parses)


class Russian(Language):
    def __init__(self, own_kin: Iterable[Kin] = ()) -> None:
        tags = (*_FORMS["features"], *_CASES.values(), *_TAGS.values(), *_VERB_TAGS.values())
        super().__init__(__name__, tags, own_kin)

    def key(self, word: str) -> str:
        return fold(_parses(word)[0].normal_form)

    def learn(self, word_list: str, spellings: Sequence[str]) -> None:
        """The other cases of a plural such as "барабаны" lead to its singular."""
        singulars = [self.key(word) for word in spellings if word_list in HOBBY_LISTS and word.isalpha()]
        super().learn(word_list, [*spellings, *singulars])

    def split(self, word: str) -> list[str]:
        stem, _, particle = word.rpartition("-")
        if particle == "то" and stem and (stem in _FORMS["pronouns"] or not _parses(word)[0].is_known):
            return [stem, "же"]
        return super().split(word)

    def tokens(self, words: Sequence[Word]) -> list[Token]:
        tokens = super().tokens(words)
        for at, token in enumerate(tokens):
            if "TYPO" in token.tags and ("CAP" in token.tags or (at and "@locative" in tokens[at - 1].tags)):
                # A firm called Окулис is no mistyped окулист.
                tags = (token.tags & {ANY, "WORD", "TITLE", "CAP"}) | self.features(fold(token.text))
                tokens[at] = Token(token.text, token.start, token.end, tags)
            elif at and token.tags & {"бы", "б"} and "PAST" in tokens[at - 1].tags:
                tokens[at - 1 : at + 1] = token, tokens[at - 1]  # a wish governs only what follows it
            elif "@brand" in token.entries:
                tokens[at] = token._replace(tags=token.tags - {"@place"})  # the dictionary has stars among its places
        return tokens

    def cues(self, tokens: Sequence[Token]) -> set[str]:
        """Many common words are also rare names, and those name nobody."""
        cues = super().cues(tokens) - {"@given"}
        named = (t for t in tokens if "@given" in t.tags and "@place" not in t.tags)
        return cues | {"@given" for t in named if "CAP" in t.tags or "NAME" in t.tags}

    def features(self, word: str) -> set[str]:
        tags = {f"~{word}"}
        if not _CYRILLIC.search(word):
            return {*tags, "UNK", "LATIN", *_CASES.values()}
        parses = _parses(word)
        if any(name in parses[0].tag for name in _FORMS["function_words"]):
            tags.add("@stop")
        for parse in parses:
            grammemes = parse.tag.grammemes
            if not grammemes & {"impr", "PRTF", "GRND"}:  # "работай" and "работающий" state nothing
                tags.add(f"~{fold(parse.normal_form)}")
            if "VERB" in grammemes:
                if parse.is_known and "impr" not in grammemes:
                    tags |= {"VERB", *(_VERB_TAGS[name] for name in grammemes & _VERB_TAGS.keys())}
            elif parse.is_known or not grammemes & _PROPER_TAGS:
                tags |= {_TAGS[name] for name in grammemes & _TAGS.keys()}
            # "Маши" could be several Mashas, but never is.
            if parse.tag.case in _CASES and not ("plur" in grammemes and grammemes & {"Name", "Surn"}):
                tags.add(_CASES[parse.tag.case])
            if parse.is_known and not grammemes & _PROPER_TAGS:
                tags.add("COMMON")
        if word == "плюс":
            tags.discard("@preposition")  # it joins clauses
        if any("pres" in parse.tag for parse in parses):
            tags.discard("FUTURE")  # "выношу" is far more often the present
        if "FUTURE" in tags and "NOUN" in parses[0].tag:
            tags -= {"VERB", *_VERB_TAGS.values()}  # nor is "почту" a promise to honour someone
        if "impr" in parses[0].tag:
            tags.add("@imperative")
        if "Poss" in parses[0].tag and "Apro" not in parses[0].tag:
            tags.add("OWNED")
        if not parses[0].is_known:
            tags |= {"UNK", f"~{re.sub('(ом|ем|ами|ов|[аеуы])$', '', word)}"}
        elif "Name" in parses[0].tag:
            tags.add("NAME")
        if "-" in word and ("UNK" in tags or any({"NOUN", "anim"} <= parse.tag.grammemes for parse in parses)):
            tags.add(f"~{fold(_parses(word.rpartition('-')[2])[0].normal_form)}")  # арт-директор is a директор
        if any({"sing", "nomn"} <= parse.tag.grammemes for parse in parses):
            tags.add("ONE")
        if _is_adverb(parses):
            tags.add("ADVERB")
        if _is_trade(word, parses):
            tags.add("TRADE")
        if "UNK" in tags and _TOWN.fullmatch(word):
            tags.add("@place")
        if _nickname(word):
            tags = tags | {"@given"} if "COMMON" in tags else (tags - {"UNK"}) | {"@given", "NAME"}
        if _possessor(word):
            tags.add("POSSESSIVE")
        if all("plur" in parse.tag for parse in parses):
            tags.add("PLURAL")
        if any({"NOUN", "anim"} <= parse.tag.grammemes for parse in parses):
            tags.add("ANIMATE")
        return tags

    def inflected(self, listed: dict[str, str], tags: set[str]) -> dict[str, str]:
        return {name: base for name, base in listed.items() if name not in ("@interjection", "@joint")}

    def value(self, predicate: str, tokens: Sequence[Token], before: Token | None) -> str:
        """Puts the head noun and its adjectives in the nominative, and leaves what follows them."""
        if predicate == "phone":
            digits = re.sub(r"\D", "", text := tokens[0].text)
            if text[0] == "+":
                return f"+{digits}"
            return f"+7{digits[1:]}" if len(digits) == 11 and text[0] in "78" else text
        proper = predicate in _FORMS["proper"]
        cases = _FORMS["governs"].get(fold(before.text), ()) if before else ()
        if predicate in ("likes", "dislikes", "allergy") and (not cases or "accs" in cases):
            cases = ("gent",) if before and "~непереносимость" in before.tags else ("accs",)
        if proper and before and not cases and before.tags.intersection(_FORMS["before_genitive"]):
            cases = ("gent",)
        at = next((i for i, token in enumerate(tokens) if not _is_modifier(token)), len(tokens) - 1)
        head = tokens[at]
        if "INF" in tokens[0].tags and "NOUN" not in tokens[0].tags and predicate != "hobby":
            return " ".join(token.text for token in tokens).lower()
        noun = _noun(head, cases, proper)
        lists: tuple[str, ...] = HOBBY_LISTS if predicate == "hobby" else (_FORMS["base_forms"].get(predicate, ""),)
        lists = (*lists, "@townsman") if predicate in ("city", "hometown") else lists
        base = next((head.entries[name] for name in lists if name in head.entries), None)
        if base is None or ("-" in head.text and predicate == "position"):
            base = _like(head, _nominative(head, noun, cases, proper), proper)
        words = [_like(token, _agreeing(token, noun), proper) for token in tokens[:at]]
        text = " ".join([*words, base, *(token.text for token in tokens[at + 1 :])])
        return text[0].upper() + text[1:] if proper and "@workplace" not in head.tags else text

    def name(self, tokens: Sequence[Token], before: Token | None) -> Name:
        cases = _FORMS["governs"].get(fold(before.text), ()) if before else ()
        if before and "@kin" in before.tags and "NOM" not in before.tags:
            cases = tuple(case for case, tag in _CASES.items() if tag in before.tags)
        if "POSSESSIVE" in tokens[0].tags and "NAME" not in tokens[0].tags:
            tokens = [tokens[0]._replace(text=_possessor(fold(tokens[0].text)) or "")]
        words: list[str] = []
        gender: Gender | None = None
        for token in tokens:
            if nickname := _nickname(fold(token.text)):
                words.append(token.text if nickname == fold(token.text) else nickname)
                gender = gender or gender_of_name(nickname)
                continue
            parses = [p for p in _parses(fold(token.text)) if "sing" in p.tag and "NOUN" in p.tag]
            parses = [p for p in parses if p.tag.grammemes & {"Name", "Surn", "Patr"} and p.is_known] or (
                parses if cases and "NOM" not in token.tags else []
            )
            wanted = {"female": "femn", "male": "masc", None: None}[gender]
            parses.sort(key=lambda p: (wanted not in (None, p.tag.gender), p.tag.case not in (cases or ("nomn",))))
            if not parses:
                words.append(token.text)
                continue
            best = parses[0]
            if not words and "Name" in best.tag and "ms-f" not in best.tag and "Ms-f" not in best.tag:
                gender = "female" if best.tag.gender == "femn" else "male"
            words.append(token.text if best.tag.case == "nomn" else (best.inflect({"nomn"}) or best).word)
        name = " ".join(word.title() if word.islower() else word for word in words)
        return Name(name, gender, bool(tokens[0].tags & {"@given", "@surname"}), is_famous(tokens, before))


def _nickname(word: str) -> str | None:
    """The nominative of a pet name that the dictionary lacks: Ниночке, Колян."""
    parses = _parses(word)
    if not _CYRILLIC.search(word) or any(parse.is_known and "Name" in parse.tag for parse in parses):
        return None
    stem = _CASE_ENDING.sub("", word)
    forms = (word,) if parses[0].is_known else (word, stem, f"{stem}а", f"{stem}я")
    return next((form for form in forms if lexicon().nicknames.find(form)), None)


def _possessor(word: str) -> str | None:
    """The Маша of "Машин брат"."""
    if found := _POSSESSIVE.fullmatch(word):
        for name in (f"{found[1]}а", f"{found[1]}я"):
            if _parses(name)[0].is_known and {"Name", "nomn"} <= _parses(name)[0].tag.grammemes:
                return name
    return None


def _is_adverb(parses: Sequence[Any]) -> bool:
    """Not "дома" or "утром", which a rule may want as nouns."""
    return parses[0].is_known and "ADVB" in parses[0].tag and not any("NOUN" in parse.tag for parse in parses)


def _is_trade(word: str, parses: Sequence[Any]) -> bool:
    """A job that no list has, by its ending: нутрициолог."""
    if any("inan" in parse.tag and parse.is_known for parse in parses):
        return False  # каталог, некролог
    return any(_TRADE.fullmatch(parse.normal_form) for parse in parses) or bool(_TRADE.fullmatch(word))


def _is_modifier(token: Token) -> bool:
    if token.tags & {"@job", "@place", "@brand", "@pet"}:
        return False
    return "@job_modifier" in token.tags or {"ADJ", "COMMON"} <= token.tags


def _noun(token: Token, cases: Sequence[str], proper: bool) -> Any:
    """The likeliest reading as a noun. A firm called Тальмир is not the woman's name Тальмира."""
    parses = [parse for parse in _parses(fold(token.text)) if parse.tag.POS in ("NOUN", "ADJF")]
    if proper:
        parses = [p for p in parses if p.is_known and not p.tag.grammemes & {"Name", "Surn", "Patr"}]
    return min(
        parses,
        key=lambda p: (bool(cases) and p.tag.case not in cases, "Geox" not in p.tag if proper else "Fixd" not in p.tag),
        default=None,
    )


def _nominative(token: Token, noun: Any, cases: Sequence[str], proper: bool) -> str:
    word = token.text.lower()
    if "LATIN" in token.tags or (token.text.isupper() and len(word) < 6) or " " in word:
        return word
    if noun and "NOM" in token.tags and fold(noun.normal_form) == word:
        return word  # the мед that one graduates from is no мёд
    if noun:
        return str((noun.inflect({"nomn"}) or noun).word)
    if cases and proper and (compound := _compound(word)):
        return compound
    for ending, base in _FORMS["endings"].get(cases[0], ()) if cases and proper else ():
        if re.search(f"..[^аеиоуыэ]{ending}$", word):
            return word.removesuffix(ending) + str(base)
    return word


def _compound(word: str) -> str | None:
    """A made-up name declines as its last part does, if that is one that firms favour: в Техносети."""
    for at in range(2, len(word) - 3):
        if last := next((p.normal_form for p in _parses(word[at:]) if p.normal_form in _FORMS["last_parts"]), None):
            return word[:at] + str(last)
    return None


def _agreeing(token: Token, noun: Any) -> str:
    adjective = next((parse for parse in _parses(fold(token.text)) if "ADJF" in parse.tag), None)
    if not adjective:
        return token.text.lower()
    form = {"plur"} if noun and "plur" in noun.tag else {"sing", (noun and noun.tag.gender) or "masc"}
    return str((adjective.inflect({"nomn", *form}) or adjective).word)


def _like(token: Token, word: str, proper: bool) -> str:
    """`word` with the capitals that the writer gave the token."""
    if not (proper or "CAP" in token.tags or token.text[:2].isupper()):
        return word
    pairs = zip(word, token.text.ljust(len(word)), strict=False)
    return "".join(new.upper() if old.isupper() else new for new, old in pairs)
