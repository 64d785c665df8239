"""A whole view costs in proportion to its rows, and one thing's rows cost the same in a memory of any size."""

from itertools import islice

import pytest

from retold.projections.registry import VIEW_NAMES
from retold.schemas.work.kinds import KINDS
from tests.projections import plans

COPIES = 1000
A_COPY, A_LOOKUP = 800, 1000
"""Limits on reads. A lookup that scans takes at least 4,000, and a join that does at least as many a copy."""

AS_OF = "facts_as_of('2024-06-01')"
FACTS = ("current_facts", "fact_history", "disputed_facts", "fact_versions", AS_OF)
SOURCES = (
    *VIEW_NAMES,
    AS_OF,
    "current_facts JOIN fact_evidence USING (space, fact_id)",
    "entity_relations JOIN relation_evidence USING (space, relation_id)",
    """entity_relations JOIN entity_relation_members USING (space, relation_id)
       JOIN entities USING (space, entity_id)""",
    "people JOIN entity_aliases USING (space, entity_id)",
)
LOOKUPS = {
    "entity_id": (
        *FACTS,
        *("entities", "entity_aliases", "entity_identifiers", "people", "entity_relation_members"),
        *("fact_decisions", "reviews", "summaries"),
        "current_facts JOIN fact_evidence USING (space, fact_id)",
        "entity_relation_members JOIN relation_evidence USING (space, relation_id)",
    ),
    "sender_entity_id": ("messages",),
    "chat": ("messages", "chats", "summaries"),
    "fact_id": (*FACTS, "fact_evidence", "fact_decisions"),
    "relation_id": ("entity_relations", "entity_relation_members", "relation_evidence", "fact_decisions"),
    "session": ("tool_calls",),
    "workflow_id": ("goals", "actions", "action_dependencies", "artifacts", "thought_chains", "memories", "plans"),
    "chain_id": ("thoughts", "thinking_states"),
    "notebook_id": ("notebook_cells",),
}
KEYED = [
    *((source, key) for key, sources in LOOKUPS.items() for source in sources),
    *((kind.TABLE, kind.KEY) for kind in KINDS if kind.PUBLIC),
]


@pytest.fixture(scope="module", params=["one space", "many spaces"])
def memory(request, postgres, tmp_path_factory):
    retold = postgres.product(tmp_path_factory.mktemp("plans"))
    plans.seed(retold)
    retold.keys = {(source, key): retold.values(f"SELECT max({key}) FROM {source}")[0] for source, key in KEYED}
    assert all(retold.keys.values())
    retold.is_one = request.param == "one space"
    plans.copy(retold, COPIES, shared=[plans.SPACE] if retold.is_one else [])
    retold.login = retold.json("grant", "--space", plans.SPACE, "--space", "another")["user"]
    yield retold
    retold.json("grant", retold.login, "--revoke")
    retold.close()
    postgres.drop(retold)


def limits(memory, is_owner):
    in_space = f"WHERE space = '{plans.SPACE}'"
    whole = COPIES * A_COPY
    for source in SOURCES:
        yield f"SELECT * FROM {source}", whole
        yield f"SELECT count(*) FROM {source}", whole
        yield f"SELECT * FROM {source} {in_space}", whole if memory.is_one else A_LOOKUP
    for (source, key), value in memory.keys.items():
        yield f"SELECT * FROM {source} {in_space} AND {key} = '{value}'", A_LOOKUP
        if not is_owner:
            yield f"SELECT * FROM {source} WHERE {key} = '{value}'", A_LOOKUP


def too_costly(memory, role):
    with memory.system.database.connect() as connection:
        connection.execute(f"SET search_path = retold; SET ROLE {role}; SET max_parallel_workers_per_gather = 0")
        queries = limits(memory, role == "NONE")
        over = ((query, reads) for query, limit in queries if (reads := plans.reads(connection, query)) > limit)
        return list(islice(over, 3))


@pytest.mark.long
def test_no_view_scans_for_a_lookup_before_or_after_analyze_for_the_owner_or_a_login(memory):
    for _ in ("fresh", "analyzed"):
        assert too_costly(memory, "NONE") == []
        assert too_costly(memory, memory.login) == []
        memory.sql("ANALYZE")


def test_a_long_chat_is_read_no_further_than_it_has_to_be(retold):
    plans.seed(retold)
    retold.sql(f"""INSERT INTO retold_state.messages (space, source, generation, chat, header_revision, sender_id,
                                                      sent_at)
                   SELECT '{plans.SPACE}', n, 0, '{plans.CHAT}', 0, mod(n, 5), now() + n * interval '1 minute'
                   FROM generate_series(1, 20000) n""")
    retold.sql("""INSERT INTO retold_state.summaries (space, summary_id, seq, kind, subject, first_at, last_at, sources)
                  SELECT 'long', n, n, 'chat', 'chat', day, day, '[]'
                  FROM generate_series(1, 4000) n, LATERAL (SELECT now() + n * interval '1 day') d (day)""")
    latest = f"SELECT * FROM messages WHERE space = '{plans.SPACE}' AND chat = '{plans.CHAT}' ORDER BY sent_at DESC"
    with retold.system.database.connect() as connection:
        connection.execute("SET search_path = retold")
        assert plans.reads(connection, "SELECT * FROM summaries WHERE space = 'long'") < 4000 * 100
        connection.execute("ANALYZE")
        assert plans.reads(connection, f"{latest} LIMIT 5") < A_LOOKUP
