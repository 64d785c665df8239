"""Shortens a text out of its own sentences, with no model."""

import re
from collections import Counter
from collections.abc import Collection
from math import log, sqrt

from retold.agents.recall.terms import terms
from retold.agents.work.wording import clipped

_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|(?<=[。！？])|\n+")
_MOST_SENTENCES = 2000


def shortened(text: str, length: int, topic: Collection[str] = ()) -> str:
    """The sentences that best cover the `topic`'s terms and the text's own, in their order."""
    if len(text) <= length:
        return text
    sentences = list(dict.fromkeys(filter(None, map(str.strip, _SENTENCE_END.split(text)))))[:_MOST_SENTENCES]
    own = [set(terms(each)) for each in sentences]
    counts = Counter(term for each in own for term in each)
    weights = {term: log(1 + count) + 5 * (term in topic) for term, count in counts.items()}

    def worth(at: int) -> float:
        return sum(sorted(weights[term] for term in own[at])) / sqrt(len(own[at]) + 4) * (1.3 if at == 0 else 1)

    left, room, chosen = list(range(len(sentences))), length + 1, list[int]()
    while left:
        best = max(left, key=worth)
        if len(sentences[best]) >= room:  # only the first choice can be too long
            return clipped(sentences[best], length)
        chosen.append(best)
        room -= len(sentences[best]) + 1
        weights.update(dict.fromkeys(own[best], 0))
        left = [at for at in left if at != best and len(sentences[at]) < room and worth(at)]
    return " ".join(sentences[at] for at in sorted(chosen))
