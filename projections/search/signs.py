"""Keeps the signs of a large shelf's vectors in this process, where comparing them all takes a few milliseconds."""

from collections import OrderedDict
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from retold.agents.recall.cards import Cards
from retold.agents.recall.ranking import Mask
from retold.projections.db.database import Connection
from retold.projections.search.encoders import Vector
from retold.projections.search.vectors import NEAREST, Shelf

_SHELVES = 8
_LOOKED_UP = 5000  # missing texts, beyond which reading the whole shelf is quicker


class _Signs:
    """By each card's number. A text's signs never change, so they hold for as long as the number has that text."""

    def __init__(self, words: int) -> None:
        self.texts: NDArray[np.int64] = np.zeros(0, np.int64)
        self.bits: NDArray[np.uint64] = np.zeros((words, 0), np.uint64)
        self.lock = Lock()

    def fill(self, connection: Connection, shelf: Shelf, numbers: NDArray[np.intp], texts: NDArray[np.int64]) -> None:
        if (short := int(numbers.max()) + 1 - len(self.texts)) > 0:
            self.texts, self.bits = (
                np.pad(self.texts, (0, short + 4096)),
                np.pad(self.bits, ((0, 0), (0, short + 4096))),
            )
        if not len(missing := np.flatnonzero(self.texts[numbers] != texts)):
            return
        rows, wanted = "vectors WHERE shelf = %(shelf)s", None
        if len(missing) <= _LOOKED_UP:
            rows = f"unnest(%(wanted)b::bigint[]) s (h), LATERAL (SELECT * FROM {rows} AND text_hash = h OFFSET 0) v"
            wanted = np.unique(texts[missing]).tolist()
        [(packed,)] = connection.execute(
            f"""SELECT string_agg(int8send(text_hash) || substr(varbit_send(signs::bit({64 * len(self.bits)})), 5), '')
                FROM {rows}""",
            {"shelf": shelf.id, "wanted": wanted},
            binary=True,
        )
        if packed:
            found = np.frombuffer(packed, np.dtype([("text", ">i8"), ("bits", np.uint64, (len(self.bits),))]))
            known = found["text"].astype(np.int64)
            order = np.argsort(known)
            at = order[np.minimum(np.searchsorted(known[order], texts[missing]), len(known) - 1)]
            has = known[at] == texts[missing]
            self.texts[numbers[missing[has]]] = known[at[has]]
            self.bits[:, numbers[missing[has]]] = found["bits"][at[has]].T


class SignCache:
    def __init__(self) -> None:
        self._shelves: OrderedDict[Shelf, _Signs] = OrderedDict()
        self._lock = Lock()

    def nearest(self, connection: Connection, shelf: Shelf, query: Vector, cards: Cards, allowed: Mask) -> list[int]:
        """The hashes of the allowed texts whose signs agree best with the query's."""
        wanted = np.packbits(np.pad(query > 0, (0, -len(query) % 64))).view(np.uint64)
        with self._lock:
            signs = self._shelves.setdefault(shelf, _Signs(len(wanted)))
            self._shelves.move_to_end(shelf)
            while len(self._shelves) > _SHELVES:
                self._shelves.popitem(last=False)
        numbers, texts = cards["n"].astype(np.intp), np.ascontiguousarray(cards["text"])
        with signs.lock:
            signs.fill(connection, shelf, numbers, texts)
            distances = np.zeros(len(signs.texts), np.uint16)
            for bits, word in zip(signs.bits, wanted, strict=True):
                distances += np.bitwise_count(bits ^ word)
            among = np.flatnonzero(allowed & (signs.texts[numbers] == texts))
        if len(among) > NEAREST:
            among = among[np.argpartition(distances[numbers[among]], NEAREST)[:NEAREST]]
        return list(texts[among].tolist())
