"""Makes the keyword index from nothing, in parts that share no row, so that all cores can load them by COPY."""

from collections.abc import Generator, Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple

from retold.projections.db.database import Connection
from retold.projections.db.writer import Write
from retold.projections.search import projection
from retold.projections.search.corpora import Corpus, Key, documents, indexable
from retold.projections.search.index import POSTINGS_A_BLOCK, entries_for


class Part(NamedTuple):
    corpus: Corpus
    keys: list[Key]
    first_n: dict[str, int]  # for each space, the start of a block


def parts(connection: Connection, space: str | None) -> Generator[tuple[Part, int], None, None]:
    """Each with how many texts come after it. Small spaces share a part."""
    texts = {corpus: f"{indexable(corpus)} s WHERE %(space)s::text IS NULL OR space = %(space)s" for corpus in Corpus}
    count = "SELECT " + " + ".join(f"(SELECT count(*) FROM {rows})" for rows in texts.values())
    [(left,)] = connection.execute(count, {"space": space})
    for corpus, rows in texts.items():
        with connection.transaction(), connection.cursor("unindexed") as cursor:
            cursor.itersize = POSTINGS_A_BLOCK
            cursor.execute(f"SELECT DISTINCT space, key FROM {rows} ORDER BY 1, 2", {"space": space})
            part = Part(corpus, [], {})
            for own, keys in groupby(cursor, itemgetter(0)):
                n = 0
                while block := list(islice(keys, POSTINGS_A_BLOCK)):
                    part.keys.extend(block)
                    part.first_n[own], n, left = n, n + len(block), max(0, left - len(block))
                    if len(part.keys) >= POSTINGS_A_BLOCK // 2:
                        yield part, left
                        part = Part(corpus, [], {})
            if part.keys:
                yield part, left


def rows_of(connection: Connection, part: Part) -> Iterator[Write]:
    name = part.corpus.value
    next_n = {(space, name): n for space, n in part.first_n.items()}
    # Until erasures are applied, an erased message may lie beside the one that took its id.
    found = {(document.space, document.key): document for document in documents(connection, part.corpus, part.keys)}
    new = sorted(found.values(), key=lambda document: (document.chat, document.time, document.seq))
    rows, packed = entries_for(part.corpus, new, next_n)
    yield from rows
    for (space, term, block), entries in packed.items():
        yield projection.postings, {"space": space, "corpus": name, "term": term, "block": block, "packed": entries}
    for (space, _), n in next_n.items():
        yield projection.partitions, {"space": space, "corpus": name, "next_n": n}
