"""Fits the classifier to the labelled sentences: `python -m retold.agents.extraction.local.items.train [--folds]`."""

import hashlib
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retold.agents.extraction.local.items.classifier import LABELS, STEP, WEIGHTS, Classifier, features, scale
from retold.agents.extraction.local.items.lexicon import LANGUAGES
from retold.agents.extraction.local.items.passages import Passage, passages
from retold.agents.extraction.local.rules import load_tables

_FOLDER = Path(__file__).parent
_PENALTY, _RATE, _ROUNDS = 1.0, 0.15, 80
_FOLDS = 5


class Example(NamedTuple):
    passage: Passage
    label: str


def _sentence_files() -> list[Path]:
    return [_FOLDER / "sentences" / language / f"{label}.txt" for language in LANGUAGES for label in LABELS]


def digest() -> str:
    """Of the sentences and the word classes. The weights hold that of their own."""
    classes = (repr(load_tables(__package__, language)["classes"]) for language in LANGUAGES)
    texts = (*(path.read_text("utf-8") for path in _sentence_files()), *classes)
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


def examples() -> list[Example]:
    """A line that is cut into several passages is an example of its longest."""
    return [
        Example(max(passages(line), key=lambda passage: len(passage.terms)), path.stem)
        for path in _sentence_files()
        for line in path.read_text("utf-8").splitlines()
    ]


def vocabulary(seen: Iterable[Iterable[str]]) -> list[str]:
    """The features that get a weight: words, and whatever else more than one sentence has."""
    counts = Counter(name for names in seen for name in names)
    return sorted(name for name, count in counts.items() if count > 1 or name.startswith("w "))


def fit(given: Sequence[Example]) -> tuple[list[str], NDArray[np.int16]]:
    """Softmax regression with an L2 penalty, by Adam over all examples at once. Nothing in it is random."""
    seen = [sorted(features(example.passage)) for example in given]
    names = vocabulary(seen)
    index = {name: at for at, name in enumerate(names)}
    rows, columns = np.array([(row, index[n]) for row, found in enumerate(seen) for n in found if n in index]).T
    by_column = np.argsort(columns, kind="stable")
    row_starts = np.searchsorted(rows, np.arange(len(given)))
    column_starts = np.searchsorted(columns[by_column], np.arange(len(names)))
    wanted = np.eye(len(LABELS))[[LABELS.index(example.label) for example in given]]
    scales = np.array([[scale(len(found))] for found in seen])
    sizes = wanted.sum(axis=0)
    shares = wanted @ (np.sqrt(sizes.mean() / sizes))[:, None]  # so that the rare labels are not drowned out
    weights, mean, square = np.zeros((3, len(names), len(LABELS)))
    for step in range(1, _ROUNDS + 1):
        odds = np.exp(np.add.reduceat(weights[columns], row_starts) * scales)
        error = (odds / odds.sum(axis=1, keepdims=True) - wanted) * scales * shares
        slope = np.add.reduceat(error[rows[by_column]], column_starts) + _PENALTY * weights
        mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
        rate = _RATE * (1 - step / (_ROUNDS + 1))
        weights = weights - rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    return names, np.round(weights / STEP).astype(np.int16)


def cross_validate(given: Sequence[Example]) -> Counter[tuple[str, str]]:
    """How often each label was taken for each, by a classifier that had not seen the sentence."""
    outcomes: Counter[tuple[str, str]] = Counter()
    for fold in range(_FOLDS):
        classifier = Classifier(*fit([example for at, example in enumerate(given) if at % _FOLDS != fold]))
        for passage, label in given[fold::_FOLDS]:
            odds = classifier.odds(passage)
            outcomes[label, max(odds, key=odds.__getitem__)] += 1
    return outcomes


def main() -> None:
    given = examples()
    names, weights = fit(given)
    packed = np.frombuffer("\n".join(names).encode(), np.uint8)
    np.savez_compressed(str(WEIGHTS), names=packed, weights=weights, digest=digest())
    print(f"{len(given)} sentences, {len(names)} features")
    if "--folds" in sys.argv:
        outcomes = cross_validate(given)
        for label in LABELS:
            taken = Counter({guess: count for (truth, guess), count in outcomes.items() if truth == label})
            print(f"{label:12} {taken[label] / taken.total():4.0%} of {taken.total():4}", taken.most_common(4))
        print(f"right: {sum(outcomes[label, label] for label in LABELS) / len(given):.1%}")


if __name__ == "__main__":
    main()
