"""Cuts a text into the passages that may each be one item: sentences, or their parts where those stand apart."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from retold.agents.extraction.local.items.dates import DatePhrase, find_dates
from retold.agents.extraction.local.items.lexicon import Lexicon, Term, lexicon_of
from retold.agents.extraction.local.words import Word, sentences

FIRST_PERSON = frozenset({"I", "WE", "MY", "ME"})
_LEADING = frozenset({"FILLER", "JOINT", "SIGN"})
_OTHER_SCRIPT = re.compile(r"[^\W\d_a-zа-яà-ÿ]")
_CLOSING = re.compile(r"""["»”)]{0,2}[.!?…]{0,3}["»”]?""")
_LONG = 40  # terms: a sentence that runs on beyond this is cut where a clause starts
_MAX_PASSAGES = 200


@dataclass(frozen=True)
class Passage:
    """A date is one term, of the kind `DATE`."""

    start: int
    end: int
    folded: str
    terms: Sequence[Term]
    dates: Sequence[DatePhrase]
    is_question: bool
    lexicon: Lexicon

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset(term.kind for term in self.terms)

    @cached_property
    def topics(self) -> frozenset[str]:
        return frozenset(term.lemma for term in self.terms if term.is_topic)

    @cached_property
    def body(self) -> Sequence[Term]:
        """From the first word that is no "oh" or "and"."""
        return self.terms[next((at for at, term in enumerate(self.terms) if term.kind not in _LEADING), 0) :]

    @property
    def is_personal(self) -> bool:
        return not self.kinds.isdisjoint(FIRST_PERSON) or any(term.form.endswith("1") for term in self.terms)

    def has(self, cue: str) -> bool:
        return bool(self.lexicon.cues[cue].search(self.folded))


def passages(text: str) -> list[Passage]:
    folded = text.replace("İ", "i").lower().replace("ё", "е").replace("’", "'")  # each character keeps its place
    found: list[Passage] = []
    for words, is_question in _sentences(text):
        start, end = words[0].start, words[-1].end
        if len(found) >= _MAX_PASSAGES:
            break
        if len(_OTHER_SCRIPT.findall(folded, start, end)) > 1:
            continue
        closing = _CLOSING.match(text, end)
        end = closing.end() if closing else end
        start -= text[start - 1 : start] in ('"', "«", "“")
        lexicon = lexicon_of(folded[start:end])
        dates = find_dates(folded[start:end], start, lexicon)
        terms = list(_with_dates(lexicon.terms(words), dates) if dates else lexicon.terms(words))
        found += _parts(Passage(start, end, folded[start:end], terms, dates, is_question, lexicon))
    return found


def _sentences(text: str) -> Iterator[tuple[list[Word], bool]]:
    """The full stop in "$249.99" or "Oct. 7" ends none."""
    held: list[Word] = []
    for words, is_question in sentences(text):
        held += words
        if not re.match(r"\.\d", text[held[-1].end : held[-1].end + 2]) and not (
            len(held[-1].text) <= 4 and re.match(r"\. \d\d?\b(?![.)])", text[held[-1].end : held[-1].end + 6])
        ):
            yield held, is_question
            held = []
    if held:
        yield held, False


def _with_dates(terms: Iterator[Term], dates: Sequence[DatePhrase]) -> Iterator[Term]:
    last = None
    for term in terms:
        phrase = next((phrase for phrase in dates if phrase.start <= term.start < phrase.end), None)
        if phrase is None:
            yield term
        elif phrase is not last:
            name = "today" if phrase.is_today else ("date", "ahead", "back")[phrase.way]
            yield Term(f"<{name}>", f"<{name}>", "DATE", name, frozenset(), phrase.start, phrase.end)
        last = phrase


def _parts(whole: Passage) -> Iterator[Passage]:
    terms, first = whole.terms, 0
    for at in range(2, len(terms) - 1):
        if at - first < 2 or not (terms[at].kind == "JOINT" or terms[at].word in ",;-–—"):
            continue
        rest = whole.folded[terms[at + 1].start - whole.start :]
        asks = whole.is_question and whole.lexicon.cues["question"].match(rest)
        if asks and not whole.lexicon.cues["question"].match(whole.folded):
            yield _slice(whole, first, at, is_question=False)
            yield _slice(whole, at + 1, len(terms), is_question=True)
            return
        if not whole.is_question and _stand_apart(terms[first:at], terms[at], terms[at + 1 :]):
            yield _slice(whole, first, at, is_question=False)
            first = at + 1
    yield _slice(whole, first, len(terms), whole.is_question) if first else whole


def _stand_apart(left: Sequence[Term], joint: Term, right: Sequence[Term]) -> bool:
    """Two clauses about different people, or with a date and a topic each, are two items."""
    if right[0].kind == "JOINT":
        return False
    if len(left) + len(right) > _LONG and len(left) > _LONG // 4 and right[0].kind in ("I", "WE"):
        return True
    if joint.kind != "JOINT":
        return False
    if all(any(t.kind == "DATE" for t in side) and any(t.is_topic for t in side) for side in (left, right)):
        return True
    if not any(term.form in ("PAST", "VERB", "VERB1") or "VERB" in term.tags for term in left[1:]):
        return False  # "my sister and I"
    if _is_about_another(right):
        return any(term.kind == "I" for term in left) and not any(term.kind == "ME" for term in right)
    return right[0].kind == "I" and _is_about_another(left) and not any(term.kind in ("I", "ME") for term in left)


def _is_about_another(terms: Sequence[Term]) -> bool:
    who, *rest = terms[terms[0].kind == "MY" and len(terms) > 1 :]
    is_person = who.kind in ("KIN", "NAME") or (who.kind == "WORD" and "UNK" in who.tags)
    return is_person and len(rest) > 1 and "VERB" in rest[0].tags and rest[0].form != "ING"


def _slice(whole: Passage, first: int, last: int, is_question: bool) -> Passage:
    terms = whole.terms[first:last]
    while len(terms) > 1 and terms[-1].word in ",;-–—":
        terms = terms[:-1]
    start = terms[0].start if first else whole.start
    end = whole.end if last == len(whole.terms) else terms[-1].end
    dates = [phrase for phrase in whole.dates if start <= phrase.start < end]
    folded = whole.folded[start - whole.start : end - whole.start]
    return Passage(start, end, folded, terms, dates, is_question, whole.lexicon)
