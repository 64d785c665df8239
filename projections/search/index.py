"""The keyword index: for each space, packed postings by term, and under the empty term the texts' metadata.

A query then reads a few rows and scores them in one go, and a space's statistics are its own.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import ExitStack
from functools import lru_cache
from struct import Struct

import numpy as np

from retold.agents.recall.metadata import METADATA, POSTING, Document, metadata_of, short_hash
from retold.agents.recall.terms import terms
from retold.projections.db.database import Connection, arrays
from retold.projections.db.writer import Write, write
from retold.projections.search import projection
from retold.projections.search.corpora import Corpus, Key, documents, indexable

METADATA_TERM = ""
_PAGE = 5000
TEXTS_A_BLOCK, POSTINGS_A_BLOCK = 256, 8192
_pack_posting = Struct("<IB").pack

Block = tuple[str, str, int]  # space, term, number


def _block(term: str, n: int) -> int:
    """Rows stay small, since each new text rewrites the last one of each of its terms."""
    return n // (TEXTS_A_BLOCK if term == METADATA_TERM else POSTINGS_A_BLOCK)


def refresh(connection: Connection, changed: Mapping[Corpus, Collection[Key]]) -> None:
    """Brings the index of these texts in line with the tables. It must run in a transaction."""
    partitions = sorted({(space, corpus.value) for corpus, keys in changed.items() for space, _ in keys})
    if not partitions:
        return
    locked = connection.execute(
        """INSERT INTO index_partitions AS p SELECT *, 0 FROM unnest(%b::text[], %b::text[])
           ON CONFLICT (space, corpus) DO UPDATE SET next_n = p.next_n RETURNING space, corpus, next_n""",
        arrays(partitions),
    )
    next_n = {(space, corpus): n for space, corpus, n in locked}
    for corpus, keys in changed.items():
        if keys:
            _refresh(connection, corpus, keys, next_n)
    connection.execute(
        """INSERT INTO index_partitions SELECT * FROM unnest(%b::text[], %b::text[], %b::int[])
           ON CONFLICT (space, corpus) DO UPDATE SET next_n = excluded.next_n""",
        arrays([(*partition, n) for partition, n in next_n.items()]),
    )


def add(connection: Connection, space: str, corpus: Corpus, new: Sequence[Document]) -> None:
    """The short way, for texts that cannot be in the index yet. It must run in a transaction."""
    [(end,)] = connection.execute(
        """INSERT INTO index_partitions AS p VALUES (%s, %s, %s) ON CONFLICT (space, corpus)
           DO UPDATE SET next_n = p.next_n + excluded.next_n RETURNING next_n""",
        (space, corpus.value, len(new)),
    )
    _add(connection, corpus, new, {(space, corpus): end - len(new)})


def _refresh(connection: Connection, corpus: Corpus, keys: Collection[Key], next_n: dict[tuple[str, str], int]) -> None:
    wanted = {(document.space, document.key): document for document in documents(connection, corpus, keys)}
    indexed = connection.execute(
        """SELECT s.space, s.key, mark FROM unnest(%b::text[], %b::text[]) AS s (space, key),
           LATERAL (SELECT mark FROM documents WHERE space = s.space AND corpus = %s AND key = s.key OFFSET 0) d""",
        [*arrays(keys), corpus.value],
    )
    stale = []
    for space, key, mark in indexed.fetchall():
        if (space, key) in wanted and wanted[space, key].mark == mark:
            del wanted[space, key]
        else:
            stale.append((space, key))
    new = sorted(wanted.values(), key=lambda document: (document.chat, document.time, document.seq))
    _remove(connection, corpus, stale, {(document.space, short_hash(document.text)) for document in new if stale})
    _add(connection, corpus, new, next_n)


def _add(connection: Connection, corpus: Corpus, new: Sequence[Document], next_n: dict[tuple[str, str], int]) -> None:
    rows, packed = entries_for(corpus, new, next_n)
    write(connection, rows)
    _put(connection, corpus, packed)


def entries_for(
    corpus: Corpus, new: Sequence[Document], next_n: dict[tuple[str, str], int]
) -> tuple[list[Write], dict[Block, bytes]]:
    """Numbers the texts, and gives their rows of `documents` and what each block gains."""
    rows, postings = [], defaultdict[tuple[str, int], defaultdict[str, list[bytes]]](lambda: defaultdict(list))
    metadata, name = defaultdict[Block, list[tuple[int, ...]]](list), corpus.value
    for document in new:
        space, own, text_hash = document.space, terms(document.text), short_hash(document.text)
        n, next_n[space, name] = next_n[space, name], next_n[space, name] + 1
        entries = dict.fromkeys(own, once := _pack_posting(n, 1))
        if len(entries) < len(own):
            entries |= {term: _pack_posting(n, min(count, 255)) for term, count in Counter(own).items() if count > 1}
        if document.more:
            entries = dict.fromkeys(_further_terms(document.more), once) | entries
        by_term = postings[space, n // POSTINGS_A_BLOCK]
        for term, entry in entries.items():
            by_term[term].append(entry)
        metadata[space, METADATA_TERM, n // TEXTS_A_BLOCK].append(metadata_of(document, n, text_hash, len(own)))
        row = {"space": space, "corpus": name, "key": document.key, "n": n, "mark": document.mark}
        row["terms"], row["text_hash"] = list(entries), text_hash
        rows.append((projection.documents, row))
    packed = {(space, t, block): b"".join(some) for (space, block), of in postings.items() for t, some in of.items()}
    packed |= {block: np.array(some, METADATA).tobytes() for block, some in metadata.items()}
    return rows, packed


@lru_cache(maxsize=256)
def _further_terms(more: str) -> frozenset[str]:
    return frozenset(terms(more))


def _put(connection: Connection, corpus: Corpus, packed: Mapping[Block, bytes]) -> None:
    if packed:
        connection.execute(
            """INSERT INTO postings AS p (corpus, space, term, block, packed)
               SELECT %s, * FROM unnest(%b::text[], %b::text[], %b::int[], %b::bytea[])
               ON CONFLICT (space, corpus, term, block) DO UPDATE SET packed = p.packed || excluded.packed""",
            [corpus.value, *arrays(packed), list(packed.values())],
        )


def _remove(
    connection: Connection, corpus: Corpus, keys: Collection[Key], returning: Collection[tuple[str, int]] = ()
) -> None:
    """Leaves no trace of them: no term that only they had, and no vector, but for texts that are `returning`."""
    if not keys:
        return
    gone = connection.execute(
        """DELETE FROM documents d USING unnest(%b::text[], %b::text[]) AS s (space, key)
           WHERE d.space = s.space AND d.corpus = %s AND d.key = s.key RETURNING d.space, n, terms, text_hash""",
        [*arrays(keys), corpus.value],
    ).fetchall()
    leaving = defaultdict[Block, list[int]](list)
    for space, n, own_terms, _ in gone:
        for term in (METADATA_TERM, *own_terms):
            leaving[space, term, _block(term, n)].append(n)
    blocks = connection.execute(
        """DELETE FROM postings p USING unnest(%b::text[], %b::text[], %b::int[]) AS s (space, term, block)
           WHERE (p.space, p.corpus, p.term, p.block) = (s.space, %s, s.term, s.block)
           RETURNING p.space, p.term, p.block, packed""",
        [*arrays(leaving), corpus.value],
    )
    left = {}
    for space, term, block, packed in blocks.fetchall():
        entries = np.frombuffer(packed, METADATA if term == METADATA_TERM else POSTING)
        if kept := entries[~np.isin(entries["n"], leaving[space, term, block])].tobytes():
            left[space, term, block] = kept
    _put(connection, corpus, left)
    if texts := {(space, text_hash) for space, _, _, text_hash in gone}.difference(returning):
        connection.execute(
            f"DELETE FROM vectors v USING unnest(%b::text[], %b::bigint[]) AS s (space, text_hash) WHERE {_ORPHANED}"
            " AND (v.space, v.text_hash) = (s.space, s.text_hash)",
            arrays(texts),
        )


_ORPHANED = """NOT EXISTS (SELECT FROM documents d
                           WHERE (d.space, d.corpus, d.text_hash) = (v.space, v.corpus, v.text_hash) OFFSET 0)"""


def prune(connection: Connection, space: str) -> None:
    """Takes out what has left the tables, as after an erasure."""
    with connection.transaction():
        for corpus in sorted(Corpus):  # a lock, and a new version of the row for `MetadataCache` to notice
            connection.execute(
                "UPDATE index_partitions SET next_n = next_n WHERE (space, corpus) = (%s, %s)", (space, corpus.value)
            )
        for corpus in Corpus:
            stale = f"""SELECT space, key FROM documents d WHERE space = %s AND corpus = %s AND NOT EXISTS (
                        SELECT FROM {indexable(corpus)} s WHERE (s.space, s.key, s.mark) = (d.space, d.key, d.mark))"""
            _remove(connection, corpus, connection.execute(stale, (space, corpus.value)).fetchall())


def drop_orphaned_vectors(connection: Connection, space: str) -> None:
    """Those whose text left the index during a rebuild, when nothing was there to remove it from."""
    connection.execute(f"DELETE FROM vectors v WHERE space = %s AND {_ORPHANED}", (space,))


def differing(connection: Connection, space: str | None) -> Generator[tuple[dict[Corpus, list[Key]], int], None, None]:
    """Pages of the texts whose index differs from the tables, as after a replay, and how many come after each.

    The corpora take turns, since pages of one partition cannot be indexed at once.
    """
    with connection.transaction(), ExitStack() as stack:
        cursors = {corpus: stack.enter_context(connection.cursor(f"differing_{corpus}")) for corpus in Corpus}
        for corpus, cursor in cursors.items():
            query = f"""SELECT space, key, count(*) OVER () FROM (SELECT * FROM {indexable(corpus)} s WHERE {_IN}) s
                        FULL JOIN (SELECT * FROM documents WHERE corpus = '{corpus}' AND {_IN}) d USING (space, key)
                        WHERE s.mark IS DISTINCT FROM d.mark ORDER BY space"""
            cursor.execute(query, {"space": space})
        left = dict.fromkeys(cursors, 0)
        while cursors:
            for corpus, cursor in list(cursors.items()):
                if page := cursor.fetchmany(_PAGE):
                    left[corpus] = page[0][2] - (cursor.rownumber or 0)
                    yield {corpus: [row[:2] for row in page]}, sum(left.values())
                else:
                    del cursors[corpus]


_IN = "(%(space)s::text IS NULL OR space = %(space)s)"
