"""Picks the language of each sentence, and teaches it the phrases and labels of the user's ontology."""

import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from retold.agents.extraction.local.language import Language, Token, fold
from retold.agents.extraction.local.patterns import Grammar
from retold.agents.extraction.local.reader import Reader
from retold.agents.extraction.local.sentence import Sentence
from retold.agents.extraction.local.statements import Kin
from retold.agents.extraction.local.words import Word, sentences
from retold.schemas.ontology import Ontology, default_ontology

_RUSSIAN = re.compile("[а-яё]", re.IGNORECASE)
_OTHER_CYRILLIC = re.compile("[іїєґўђјљњћџәғқңөұү]", re.IGNORECASE)
_VALUE = "xvaluex"
_FROM_A_MARK = {"date": "when", "birthday": "date"}


class Phrase(NamedTuple):
    predicate: str
    format: str
    text: str


class OwnTerms(NamedTuple):
    phrases: tuple[Phrase, ...]
    kin: tuple[Kin, ...]


class Languages:
    def __init__(self, ontology: Ontology) -> None:
        self.own = OwnTerms(
            tuple(Phrase(name, p.format, text) for name, p in ontology.fact_predicates.items() for text in p.phrases),
            tuple(
                Kin(label, name, role)
                for name, relation in ontology.relations.items()
                for label, role in relation.labels.items()
                if label.strip(" -")
            ),
        )

    def read(self, text: str, today: date) -> Reader:
        tagged = []
        for words, question in sentences(text):
            spelled = "".join(word.text for word in words)
            if not _OTHER_CYRILLIC.search(spelled):
                language, grammar = _load(bool(_RUSSIAN.search(spelled)), self.own)
                tagged.append((language.tokens(words), question, language, grammar))
        of_media = any("@media" in token.tags for tokens, *_ in tagged for token in tokens)
        return Reader([Sentence(*sentence, of_media=of_media) for sentence in tagged], today)


def language_of(russian: bool) -> Language:
    """With no terms of a user's own."""
    return _load(russian, Languages(default_ontology()).own)[0]


@lru_cache(maxsize=8)
def _load(russian: bool, own: OwnTerms) -> tuple[Language, Grammar]:
    language: Language
    if russian:
        from retold.agents.extraction.local.russian import Russian

        language = Russian(own.kin)
    else:
        from retold.agents.extraction.local.english import English

        language = English(own.kin)
    plain = Grammar(language.phrases)
    rules = [_rule(phrase, language, plain) for phrase in own.phrases if bool(_RUSSIAN.search(phrase.text)) == russian]
    own_rules = {"clause": [*filter(None, rules), *language.phrases["clause"]]}
    grammar = Grammar(language.phrases | own_rules)
    grammar.compile()
    return language, grammar


def _rule(own: Phrase, language: Language, grammar: Grammar) -> str | None:
    """Makes "I drive a {value}" a rule that also reads "my wife drives an old Volvo"."""
    words: list[Word] = [w for words, _ in sentences(own.text.replace("{value}", f" {_VALUE} ")) for w in words]
    sentence = Sentence(language.tokens(words), False, language, grammar)
    if len(tokens := sentence.tokens) < 2:
        return None
    opening, at = "(<subject> | ^) <auxiliary> #verb", 0
    if found := sentence.find("own_opening", 0):
        opening, at = f"<{found.captures[0].constant}>", found.end
    parts = [opening]
    for token in tokens[at:]:
        if token.text != _VALUE:
            parts.append(_atom(token))
        elif constant := _FROM_A_MARK.get(own.format):
            # A date is lifted out of the sentence, and may take its preposition along.
            parts[-1] += "?" if "@preposition" in tokens[tokens.index(token) - 1].tags else ""
            parts.append(f"%{own.predicate}={constant}")
        else:
            parts.append(f"<own_filler> %{own.predicate}:<own_value>")
    if any("not" in mark.parts for mark in sentence.marks):
        parts.append("if=not #literal")
    if any("PAST" in token.tags and "BASE" not in token.tags for token in tokens):
        parts.append("#event")
    return " ".join([*parts, f"rule=phrases.{own.predicate}"])


def _atom(token: Token) -> str:
    if "@article" in token.tags:
        return "@article?"
    if " " in token.text:
        return next(iter(token.entries))
    forms = sorted(tag for tag in token.tags if re.fullmatch(r"~[\w'-]+", tag))
    word = fold(token.text)
    return f"({' | '.join(forms)})" if forms else word if word.isalnum() else "_"
