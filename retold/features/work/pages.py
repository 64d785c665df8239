"""A page of records, in the order of one field."""

from retold.agents.work.unit_of_work import R
from retold.features.paging import Page, after, page
from retold.projections.work.records import Condition, Reader


def page_of(
    reader: Reader, kind: type[R], *conditions: Condition, order: str = "-created_at", cursor: str | None, limit: int
) -> Page[R]:
    """`order` is a field that is never null, with `-` for descending."""
    field, (beyond, way) = order.lstrip("-"), ("<", "DESC") if order[0] == "-" else (">", "ASC")
    if last := after(cursor, 2):
        conditions = (*conditions, (f'("{field}", {kind.KEY}) {beyond} (%s, %s)', *last))
    found = reader.select(kind, *conditions, order=f'"{field}" {way}, {kind.KEY} {way}', limit=limit + 1)
    return page(found, limit, lambda record: (getattr(record, field), record.id))
