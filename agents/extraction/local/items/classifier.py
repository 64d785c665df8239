"""Says what a passage is, by logistic regression on its words and their classes. `train.py` fits the weights."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from retold.agents.extraction.local.items.lexicon import Term
from retold.agents.extraction.local.items.passages import Passage

PREDICATES = ("event", "plan", "commitment", "decision", "preference", "instruction", "health", "possession", "note")
FOLLOW_UPS = ("done", "cancelled", "moved", "withdrawn")
LABELS = (*PREDICATES, *FOLLOW_UPS, "none")
WEIGHTS = files(__package__) / "weights.npz"
STEP = 0.02  # a stored weight is a whole number of these

_SUBJECTS = frozenset({"I", "WE", "MY", "YOU", "HE", "THEY", "IT", "KIN", "NAME", "ASK", "IF"})
_USUAL_COUNT = 50
_SKIPPED = frozenset({"FILLER", "SIGN"})

Odds = Mapping[str, float]


def features(passage: Passage) -> set[str]:
    """Words carry the particulars. Classes and verb forms carry over to words, and a language, with few examples."""
    terms = [term for term in passage.body if term.kind not in _SKIPPED]
    shapes = ["^", *map(_shape, terms), "$"]
    lemmas = ["^", *(term.word if not term.is_topic else term.lemma for term in terms), "$"]
    topics = min(len(passage.topics), 5)
    subject, verb = _frame(terms)
    found = {
        "bias",
        f"topics {topics}",
        f"length {min(len(terms) // 3, 7)}",
        f"personal {passage.is_personal} {topics}",
    }
    found |= {f"subject {subject}", f"frame {subject} {verb}", f"frame {subject} {verb} {min(topics, 2)}"}
    found |= {f"w {term.lemma}" for term in terms} | {f"s {shape}" for shape in shapes}
    found |= {f"with {subject} {term.kind}" for term in terms}
    found |= {f"when {verb} {term.form}" for term in terms if term.kind == "DATE"}
    found |= {f"ww {one} {other}" for one, other in pairwise(lemmas)}
    found |= {f"ss {one} {other}" for one, other in pairwise(shapes)}
    found |= {f"sss {' '.join(shapes[at : at + 3])}" for at in range(len(shapes) - 2)}
    found |= {f"open {' '.join(shapes[1:length])}" for length in (4, 5)}
    return found | set(_marks(passage))


def scale(count: int) -> float:
    """What each of so many features counts for. Otherwise length alone would make the classifier sure."""
    return math.sqrt(_USUAL_COUNT / count)


def _shape(term: Term) -> str:
    if term.kind == "SMALL" or (term.kind == "VAGUE" and term.lemma in ("be", "have", "do", "get", "быть", "есть")):
        return term.word
    if term.kind in ("WORD", "VAGUE", "DATE", "DELIVER", "GO", "LIKE", "CANCEL", "MILESTONE", "REPLY", "THINK"):
        return f"{term.kind}.{term.form}"
    return term.kind


def _frame(terms: Sequence[Term]) -> tuple[str, str]:
    """Who or what the first clause is about, and the tense or mood of its verb."""
    at = next((at for at, term in enumerate(terms[:8]) if term.kind in _SUBJECTS), None)
    subject = "none" if at is None else terms[at].kind
    for term in terms[at or 0 :][:6]:
        if term.kind in ("WILL", "WOULD", "MUST", "NOT", "THINK", "LIKE", "INTEND", "WANT"):
            return subject, term.kind
        if term.form.startswith(("PAST", "FUTURE", "ING", "@imperative")):
            return subject, term.form
    return subject, "present"


def _marks(passage: Passage) -> Iterator[str]:
    if passage.is_question:
        yield "question"
    specific = sum(term.kind in ("NAME", "PLACE", "NUMBER", "DATE") for term in passage.terms)
    yield f"specific {min(specific, 3)}"
    yield f"praise {min(sum(term.kind == 'PRAISE' for term in passage.terms), 2)} {bool(specific)}"
    for term in passage.terms:
        yield from (tag for tag in ("@hobby", "@food", "@job", "@pet") if tag in term.tags)


class Classifier:
    def __init__(self, names: Sequence[str], weights: NDArray[np.int16]) -> None:
        self._rows = {name: row for row, name in enumerate(names)}
        self._weights = weights.astype(np.int64)

    def odds(self, passage: Passage) -> Odds:
        """The probability of each label."""
        found = features(passage)
        rows = [row for row in map(self._rows.get, found) if row is not None]
        scores = self._weights.take(rows, axis=0).sum(axis=0) * (
            STEP * scale(len(found))
        )  # whole numbers, in any order
        scores = np.exp(scores - scores.max())
        return dict(zip(LABELS, (scores / scores.sum()).tolist(), strict=True))


@cache
def fitted() -> Classifier:
    with WEIGHTS.open("rb") as file, np.load(file) as stored:
        return Classifier(stored["names"].tobytes().decode().split("\n"), stored["weights"])
