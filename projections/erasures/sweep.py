"""Deletes what an erasure covers from every table. It may run any number of times, live or after a replay."""

from retold.agents.fusion.keys import entity_keys
from retold.projections import tables
from retold.projections.db.database import Connection
from retold.projections.db.writer import write
from retold.projections.work.erasure import deletions
from retold.schemas.rows import EntityRow

_DEAD = "(SELECT identity FROM tombstones WHERE space = %(space)s AND erasure_id = ANY (%(erasures)s))"
_ERASED = "USING erased_rows e WHERE t.space = %(space)s AND e.space = t.space AND e.erasure_id = ANY (%(erasures)s)"
_WHOLE = "USING erasures e WHERE t.space = %(space)s AND e.space = t.space AND e.erasure_id = ANY (%(erasures)s)"

_ROW_IDS = {
    "entities": "entity_id",
    "facts": "fact_id",
    "fact_versions": "fact_id",
    "relations": "relation_id",
    "relation_versions": "relation_id",
    "reviews": "review_id",
    "placements": "claim_id",
}
_BY_SOURCE = {
    "messages": "source",
    "readings": "source",
    "receipts": "identity",
    "tool_calls": "identity",
    "summaries": "summary_id",
}
_BY_TIME = ("summaries", "receipts", "windows", "model_calls", "tool_calls", "dead_letters")
_BY_SEQ = ("claims", "readings", "runs", "promotions", "ontologies")
_INDEXES = {"mentions": ("placements", "claim_id"), "seats": ("relation_versions", "relation_id")}

_STATEMENTS = [
    *(f"DELETE FROM {name} WHERE space = %(space)s AND {key} IN {_DEAD}" for name, key in _BY_SOURCE.items()),
    *(
        f"DELETE FROM {name} t WHERE space = %(space)s AND EXISTS (SELECT FROM tombstones d"
        " WHERE d.space = t.space AND d.identity = ANY (t.identities) AND d.erasure_id = ANY (%(erasures)s))"
        for name in ("tool_calls", "dead_letters")
    ),
    deletions(_DEAD, _WHOLE),
    # A source's claims stay until fusion has found what they support.
    f"DELETE FROM claims t {_ERASED} AND e.row_id = t.claim_id",
    *(
        f"DELETE FROM {name} t {_ERASED} AND e.row_id = t.{key} AND t.version <= e.version"
        for name, key in [*_ROW_IDS.items(), ("decisions", "fact_id"), ("decisions", "relation_id")]
    ),
    *(f"DELETE FROM {name} t {_WHOLE} AND t.version <= e.version" for name in (*_ROW_IDS, "decisions")),
    *(f"DELETE FROM {n} t {_WHOLE} AND e.target = 'space' AND t.recorded_at <= e.requested_at" for n in _BY_TIME),
    *(f"DELETE FROM {name} t {_WHOLE} AND e.target = 'space' AND t.seq <= e.seq" for name in _BY_SEQ),
    *(
        f"DELETE FROM {name} t WHERE space = %(space)s"
        f" AND NOT EXISTS (SELECT FROM {parent} p WHERE p.space = t.space AND p.{key} = t.{key})"
        for name, (parent, key) in _INDEXES.items()
    ),
    "DELETE FROM dead_letters WHERE space = %(space)s AND recorded_at IS NULL",
    "DELETE FROM chat_senders WHERE space = %(space)s",
    """INSERT INTO chat_senders (space, sighting, chat, sender, first_sent_at, first_seq)
       SELECT space, sighting, chat, (array_agg(sender ORDER BY seq))[1], min(sent_at), min(seq)
       FROM messages WHERE space = %(space)s AND sighting IS NOT NULL GROUP BY space, sighting, chat
       ON CONFLICT DO NOTHING""",
    f"DELETE FROM entity_keys t {_ERASED} AND e.row_id = t.entity_id",
    f"DELETE FROM entity_keys t {_WHOLE} AND e.version IS NOT NULL",
]

_SURVIVORS = """
    SELECT to_json(t)::text FROM entities t WHERE space = %(space)s AND (
        entity_id IN (SELECT row_id FROM erased_rows WHERE space = %(space)s AND erasure_id = ANY (%(erasures)s))
        OR EXISTS (SELECT FROM erasures
                   WHERE space = %(space)s AND erasure_id = ANY (%(erasures)s) AND version IS NOT NULL))
"""


def sweep(connection: Connection, space: str, *erasure_ids: str) -> None:
    from retold.projections.search import index  # brings in numpy, which a command that only reads should not wait for

    parameters = {"space": space, "erasures": list(erasure_ids)}
    for statement in _STATEMENTS:
        connection.execute(statement, parameters)
    index.prune(connection, space)
    survivors = [EntityRow.model_validate_json(body) for (body,) in connection.execute(_SURVIVORS, parameters)]
    keys = ({"space": space, "key": key, "entity_id": row.entity_id} for row in survivors for key in entity_keys(row))
    write(connection, ((tables.entity_keys, each) for each in keys))
