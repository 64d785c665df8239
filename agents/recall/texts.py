"""The texts of a partition, or some of them, in order and with their metadata in columns."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retold.agents.recall.metadata import METADATA, Metadata

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]
Numbers = NDArray[np.integer[Any]]

_FIELDS = METADATA.names or ()
_COMPARED_IN_TURN = 8  # values, beyond which a table is quicker


class Texts:
    """It never changes, so searches of different snapshots can each hold their own.

    All share the columns `by_number`, since a number keeps its metadata: an edited text gets a new one.
    """

    def __init__(self, by_number: Mapping[str, NDArray[Any]], numbers: Positions) -> None:
        self.by_number, self.numbers = by_number, numbers
        self._columns: dict[str, NDArray[Any]] = {}
        self._places: NDArray[np.int32] | None = None

    @classmethod
    def none(cls) -> "Texts":
        return cls({field: np.zeros(0, METADATA[field]) for field in _FIELDS}, np.zeros(0, np.intp))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, field: str) -> NDArray[Any]:
        if field not in self._columns:
            self._columns[field] = self.by_number[field].take(self.numbers)
        return self._columns[field]

    def only(self, kept: Mask | Positions) -> "Texts":
        return Texts(self.by_number, self.numbers[kept])

    @property
    def places(self) -> NDArray[np.int32]:
        """Each number's position, or -1. The last stands for all higher numbers."""
        if self._places is None:
            places = np.full(len(self.by_number["n"]) + 1, -1, np.int32)
            places[self.numbers] = np.arange(len(self), dtype=np.int32)
            self._places = places
        return self._places

    def positions(self, numbers: Numbers | Sequence[int]) -> Positions:
        """Of those that are among these texts."""
        found = self.places.take(np.asarray(numbers, np.intp), mode="clip")
        return found[found >= 0].astype(np.intp)

    def numbered(self, numbers: Numbers | Sequence[int]) -> Mask:
        mask = np.zeros(len(self), bool)
        mask[self.positions(numbers)] = True
        return mask

    def having(self, field: str, hashes: Sequence[int]) -> Mask:
        if 0 < len(hashes) <= _COMPARED_IN_TURN:
            return np.asarray(reduce(np.logical_or, (self[field] == value for value in hashes)))
        mask = np.zeros(len(self), bool)
        if hashes:
            mask[self.matching(field, np.sort(hashes))[0]] = True
        return mask

    def matching(self, field: str, hashes: NDArray[np.int64]) -> tuple[Positions, Positions]:
        """The texts that have one of these sorted hashes, and which one each has."""
        column, by_ending = self[field], np.zeros(1 << 16, np.int32)
        by_ending[hashes & 0xFFFF] = np.arange(1, len(hashes) + 1)  # spares nearly all texts a binary search
        at = np.flatnonzero((found := by_ending.take(column & 0xFFFF)) > 0)
        which, own = found[at].astype(np.intp) - 1, column[at]
        others = hashes[which] != own
        which[others] = np.minimum(np.searchsorted(hashes, own[others]), len(hashes) - 1)
        has = hashes[which] == own
        return at[has], which[has]

    def contradict(self, entries: Metadata) -> bool:
        """Whether one of their numbers has had other metadata, as it may in a database that was restored."""
        entries = entries[entries["n"] < len(self.by_number["n"])]
        entries = entries[self.by_number["text"][entries["n"]] != 0]
        return any((self.by_number[field][entries["n"]] != entries[field]).any() for field in _FIELDS)

    def replacing(self, numbers: Numbers, entries: Metadata, *, by_chat: bool) -> "Texts":
        """With these entries in place of the texts of these numbers, and no new sort of the others.

        The order is that of the conversation if `by_chat`, and otherwise that of the numbers.
        """
        kept = self.numbers
        if len(gone := self.positions(np.setdiff1d(numbers, entries["n"], assume_unique=True))):
            kept = np.delete(kept, gone)
        entries = entries[self.places.take(entries["n"], mode="clip") < 0]
        new, columns = entries["n"].astype(np.intp), self.by_number
        if (size := int(new.max(initial=-1)) + 1) > len(columns["n"]):
            columns = {field: _grown(column, size + size // 64) for field, column in columns.items()}
        for field, column in columns.items():
            column[new] = entries[field]

        def sort_keys(numbers: Positions) -> list[Numbers]:
            if not by_chat:
                return [numbers]
            moment = columns["time"][numbers] // 10**6 << 24 | columns["seq"][numbers] & 0xFFFFFF
            return [numbers, moment, columns["chat"][numbers]]

        new = new[np.lexsort(sort_keys(new))]
        if not len(kept):
            return Texts(columns, new)
        keys, before = sort_keys(new), np.zeros(len(new), np.intp)
        for bit in reversed(range(len(kept).bit_length())):  # a binary search for all of them at once
            tried, is_later = np.minimum(before + (1 << bit), len(kept)), np.zeros(len(new), bool)
            for key, other in zip(keys, sort_keys(kept[tried - 1]), strict=True):
                is_later = np.where(key == other, is_later, key > other)
            before = np.where(is_later, tried, before)
        return Texts(columns, np.insert(kept, before, new))


def _grown(column: NDArray[Any], size: int) -> NDArray[Any]:
    return np.concatenate([column, np.zeros(size - len(column), column.dtype)])
