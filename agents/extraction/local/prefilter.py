"""Tells which of a phrase's many alternatives are worth trying, as the bits of an integer."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import or_

Tags = frozenset[str]


class Prefilter:
    """An alternative begins at one of its `first` tags, or anywhere, and has a tag from each of its `needs`."""

    def __init__(self, first: Sequence[Tags | None], needs: Sequence[Sequence[Tags]]) -> None:
        self._count, self._ranks = len(needs), max(map(len, needs))
        self.beginning_with = lru_cache(maxsize=4096)(_met(first))
        self._needs_met = _met([need[r] if r < len(need) else None for r in range(self._ranks) for need in needs])

    def within(self, present: Tags) -> int:
        """Those whose needs are all in a sentence with these tags."""
        met, bits = self._needs_met(present), -1
        for rank in range(self._ranks):
            bits &= met >> rank * self._count
        return bits


def _met(wanted: Sequence[Tags | None]) -> Callable[[Tags], int]:
    by_tag: dict[str, int] = {}
    for index, tags in enumerate(wanted):
        for tag in tags or ():
            by_tag[tag] = by_tag.get(tag, 0) | 1 << index
    free, known = sum(1 << index for index, tags in enumerate(wanted) if tags is None), frozenset(by_tag)
    return lambda tags: reduce(or_, map(by_tag.__getitem__, known & tags), free)
