"""Finds the entities that a query names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from retold.agents import names
from retold.agents.fusion import keys
from retold.agents.names import Likeness
from retold.agents.recall.terms import fold, listed
from retold.projections.db.database import Connection
from retold.projections.visible.memory import VisibleMemory
from retold.schemas.claims import PERSON

_MAX_WORDS = 24
_ENTITIES_A_KEY = 20

_Candidate = tuple[str, Sequence[str], Sequence[str], Sequence[str]]  # a root, aliases, handles and identities


@dataclass(frozen=True)
class Named:
    """Adjacent words of the query, and every identity of the people whom they may mean."""

    words: tuple[str, ...]
    roots: frozenset[str]
    identities: frozenset[str]


def named_in(connection: Connection, space: str, query: str, memory: VisibleMemory | None = None) -> list[Named]:
    """With one person's `memory`, only by the names that they may see."""
    tokens = re.findall(r"@?[^\W\d_][\w-]*", query)[:_MAX_WORDS]
    # "will" and "may" are names only with a capital, and not then if they open the question.
    possible = {
        w for at, w in enumerate(tokens) if len(w) > 1 and (fold(w) not in listed("stop") or (at and w.istitle()))
    }
    wanted = {key for word in possible for key in ([keys.handle_key(word)] if word[0] == "@" else keys.word_keys(word))}
    rows = _visible(memory, wanted) if memory else _stored(connection, space, wanted)
    clusters = {root: cluster for root, _, _, cluster in rows}
    found: list[tuple[int, tuple[str, ...], set[str]]] = []
    for at, word in enumerate(tokens):
        roots = {root for root, aliases, handles, _ in rows if word in possible and _tools(word, aliases, handles)}
        if roots:
            if found and found[-1][0] == at - 1 and (both := found[-1][2] & roots):  # a surname narrows a given name
                found[-1] = at, (*found[-1][1], word), both
            else:
                found.append((at, (word,), roots))
    people: dict[frozenset[str], tuple[str, ...]] = {}
    for _, words, roots in found:
        people[frozenset(roots)] = (*people.get(frozenset(roots), ()), *words)
    return [
        Named(words, same, frozenset(member for root in same for member in clusters[root]))
        for same, words in people.items()
    ]


def _stored(connection: Connection, space: str, wanted: set[str]) -> list[_Candidate]:
    return connection.execute(
        f"""SELECT DISTINCT e.root_id, e.aliases, e.handles,
                   ARRAY(SELECT entity_id FROM entities WHERE space = e.space AND root_id = e.root_id)
            FROM unnest(%(keys)b::text[]) AS s (key),
                 LATERAL (SELECT * FROM entity_keys WHERE space = %(space)s AND key = s.key LIMIT {_ENTITIES_A_KEY}) k,
                 LATERAL (SELECT * FROM entities WHERE space = k.space AND entity_id = k.entity_id OFFSET 0) e
            WHERE e.status <> 'gone' AND e.kind = '{PERSON}'""",
        {"space": space, "keys": list(wanted)},
    ).fetchall()


def _visible(memory: VisibleMemory, wanted: set[str]) -> list[_Candidate]:
    found = memory.entities(memory.with_keys(wanted, _ENTITIES_A_KEY)).values()
    return [(one.entity_id, one.aliases, handles, cluster) for one, handles, cluster in found if one.kind == PERSON]


def _tools(word: str, aliases: Sequence[str], handles: Sequence[str]) -> bool:
    if word[0] == "@":
        return keys.handle_key(word) in map(keys.handle_key, handles)
    least = Likeness.NICKNAME if word[0].isupper() else Likeness.PART  # "bill" is no William
    return any(names.likeness(word, alias) >= least for alias in aliases)
