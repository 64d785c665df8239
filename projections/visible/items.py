"""Items as one person may see them."""

from collections.abc import Collection, Sequence
from datetime import datetime

import orjson

from retold.agents.memory import Quote
from retold.projections.facts.quotes import first_and_latest_quotes
from retold.projections.items.reading import ItemFilter, ItemReader
from retold.projections.visible.memory import VisibleMemory
from retold.schemas.rows import ItemRow

_SAID_AGAIN = "(valid_until IS NOT NULL OR first_said_at <> last_said_at)"
_CLAIMS_OF_IT = """(SELECT * FROM placements WHERE space = i.space AND target_id = i.item_id AND live OFFSET 0) p,
                   LATERAL (SELECT * FROM claims WHERE space = p.space AND claim_id = p.claim_id OFFSET 0) c"""


class VisibleItems(ItemReader):
    """An item with nothing hidden is read as stored. One that is partly hidden is worked out again."""

    def __init__(self, memory: VisibleMemory, as_of: datetime | None = None) -> None:
        super().__init__(memory.connection, memory.visibility.space, as_of)
        self._memory = memory

    def _first(self, wanted: ItemFilter, condition: str, order: str, limit: int | None) -> str:
        # Sorted first, so that only as many items have their claims checked as it takes.
        where, rest = f"{wanted.condition} AND {condition}", f"ORDER BY {order} LIMIT {limit or 'ALL'}"
        return f"""(SELECT * FROM (
                        (SELECT * FROM (SELECT * FROM item_states WHERE {where} ORDER BY {order} OFFSET 0) i
                         WHERE item_group <> ALL (%(groups)s::text[])
                           AND (SELECT bool_and({self._memory.visibility.claim}) FROM {_CLAIMS_OF_IT}) {rest})
                        UNION ALL SELECT * FROM json_populate_recordset(NULL::item_states, %(reworked)s::json)
                        WHERE {where}) both_kinds {rest})"""

    def _rows(self, query: str, wanted: ItemFilter, **more: object) -> list[ItemRow]:
        visibility = self._memory.visibility
        # The conditions on claims take longer to plan than to run, so this first asks whether they are needed.
        may_be_partly_hidden = f"SELECT bool_or({_SAID_AGAIN}) FROM item_states WHERE {wanted.scope}"
        [(is_needed,)] = self._connection.execute(may_be_partly_hidden, {"space": self._space} | wanted.parameters)
        if is_needed is None:
            return []
        partly_hidden = f"""
            SELECT DISTINCT item_group FROM (
                SELECT DISTINCT space, item_id, item_group FROM item_states WHERE {wanted.scope} AND {_SAID_AGAIN}) i
            WHERE (SELECT count(DISTINCT {visibility.claim}) FROM {_CLAIMS_OF_IT}) > 1"""
        found = self._connection.execute(partly_hidden, visibility.parameters | wanted.parameters) if is_needed else ()
        groups = [group for (group,) in found]
        reworked = orjson.dumps([vars(row) | {"space": self._space} for row in self._memory.items(groups)]).decode()
        return super()._rows(query, wanted, **visibility.parameters, groups=groups, reworked=reworked, **more)

    def _names(self, entity_ids: Collection[str]) -> dict[str, str]:
        return self._memory.names(entity_ids)

    def _quotes(self, item_ids: Sequence[str]) -> dict[str, list[Quote]]:
        evidence = self._memory.evidence
        quotes = super()._quotes([item_id for item_id in item_ids if item_id not in evidence])
        targets = {entry.claim_id: item_id for item_id in item_ids for entry in evidence.get(item_id, ())}
        return quotes | first_and_latest_quotes(self._connection, self._space, targets)
