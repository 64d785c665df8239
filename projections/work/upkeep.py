"""Finds what consolidation should look at, and counts memories."""

from collections import Counter, defaultdict

from sqlalchemy import text

from retold.agents.work import consolidation
from retold.agents.work.consolidation import PROMOTIONS, Step
from retold.projections.db.database import Connection
from retold.projections.work.memories import LIVE, STATUS
from retold.projections.work.records import Condition, Reader, matching
from retold.schemas.work.actions import Action, Artifact
from retold.schemas.work.details import Statistics
from retold.schemas.work.memories import Link, Memory
from retold.schemas.work.thoughts import Thought, ThoughtChain
from retold.schemas.work.workflows import Goal, Workflow

EXPIRING = "status = 'active' AND expires_at <= now()"
RISING = f"{LIVE.text} AND use_count > 0 AND ({{}})".format(
    " OR ".join(
        f"level = '{level}' AND use_count >= {uses} AND confidence >= {confidence}"
        for level, (_, uses, confidence) in PROMOTIONS.items()
    )
)
_UNCONSOLIDATED = text(
    f"""level = 'episodic' AND {LIVE.text} AND NOT EXISTS (SELECT FROM memory_links l
        WHERE (l.space, l.target_id, l.type, l.status) = (t.space, t.memory_id, 'derived_from', 'active'))"""
)


def due(connection: Connection, condition: str, space: str | None, workflow_id: str | None) -> dict[str, list[str]]:
    """The ids of the memories that are expiring or rising, by space."""
    rows = connection.execute(
        f"""SELECT space, array_agg(memory_id ORDER BY stream_id) FROM memories WHERE {condition}
            AND (space = %(space)s OR %(space)s IS NULL) AND (workflow_id = %(id)s OR %(id)s IS NULL) GROUP BY space""",
        {"space": space, "id": workflow_id},
    )
    return dict(rows.fetchall())


def unconsolidated(reader: Reader, workflow_id: str, limit: int) -> list[Memory]:
    """A workflow's latest episodic memories from which nothing is derived yet."""
    return reader.select(Memory, _UNCONSOLIDATED, order="-created_at", limit=limit, workflow_id=workflow_id)


def recent_steps(reader: Reader, workflow_id: str, limit: int) -> list[Step]:
    """The latest changes, oldest first, without the memories that only repeat an action or a thought."""
    chains = [chain.id for chain in reader.select(ThoughtChain, workflow_id=workflow_id)]
    original = text(f"thought_id IS NULL AND coalesce(source, '') NOT IN ('action', '{consolidation.REFLECTION}')")
    steps: list[Step] = [
        *reader.find(Goal, "-updated_at", limit, workflow_id=workflow_id),
        *reader.find(Action, "-updated_at", limit, workflow_id=workflow_id),
        *reader.find(Artifact, "-updated_at", limit, workflow_id=workflow_id),
        *reader.find(Thought, "-updated_at", limit, chain_id=chains),
        *reader.select(Memory, original, order="-updated_at", limit=limit, workflow_id=workflow_id),
    ]
    return sorted(steps, key=lambda step: step.updated_at)[-limit:]


def statistics(reader: Reader, workflow_id: str | None) -> Statistics:
    own = matching({"workflow_id": workflow_id})
    where, values = reader.where(own)
    counts = defaultdict[str, Counter[str]](Counter)
    importance = confidence = uses = 0.0
    for status, level, kind, count, *sums in reader.connection.execute(
        f"""SELECT {STATUS}, level, type, count(*), sum(importance), sum(confidence), sum(use_count)::float8
            FROM memories t WHERE {where} GROUP BY 1, 2, 3""",
        values,
    ):
        counts["status"][status] += count
        if status == "active":
            counts["level"][level] += count
            counts["type"][kind] += count
            importance, confidence, uses = importance + sums[0], confidence + sums[1], uses + sums[2]

    def grouped(table: str, by: str, *conditions: Condition) -> dict[str, int]:
        where, values = reader.where(conditions)
        query = f"SELECT {by}, count(*) FROM {table} t WHERE {where} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20"
        return dict(reader.connection.execute(query, values).fetchall())

    active = counts["status"]["active"]
    return Statistics(
        memories=active,
        by_level={level: counts["level"][level] for level in ("working", "episodic", "semantic", "procedural")},
        by_type=dict(counts["type"].most_common()),
        by_status=dict(counts["status"].most_common()),
        top_tags=grouped(Memory.TABLE, "unnest(tags)", *own, LIVE),
        mean_importance=round(importance / active, 2) if active else None,
        mean_confidence=round(confidence / active, 3) if active else None,
        uses=int(uses),
        unconsolidated=reader.count(Memory, *own, _UNCONSOLIDATED),
        links=grouped(Link.TABLE, "type", *matching({"stream_id": workflow_id, "status": "active"})),
        workflows=grouped(Workflow.TABLE, "status", *own),
        actions=grouped(Action.TABLE, "status", *own),
    )
