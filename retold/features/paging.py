"""Lists that come a page at a time. A cursor holds the last item's sort key, so a write between pages skips nothing."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Generic, TypeVar

import orjson
from pydantic import Field

from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput

Item = TypeVar("Item")
Limit = Annotated[int, Field(ge=1, le=500, description="Items on the page")]
Cursor = Annotated[str, Field(max_length=8000, description="The `next_cursor` of the page before")]


class Page(Frozen, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = None


def foreign_cursor() -> InvalidInput:
    return InvalidInput("the cursor is not one of this list; pass `next_cursor` as it came")


def after(cursor: str | None, parts: int) -> list[str] | None:
    """The sort key that `page` wrote, as strings for SQL to cast."""
    if not cursor:
        return None
    try:
        key = orjson.loads(urlsafe_b64decode(cursor + "=="))
    except ValueError:
        key = None
    if not (isinstance(key, list) and len(key) == parts and all(isinstance(part, str) for part in key)):
        raise foreign_cursor()
    return key


def page(items: Sequence[Item], limit: int, key: Callable[[Item], Sequence[object]]) -> Page[Item]:
    """Takes up to `limit` + 1 items: the one more tells that another page follows."""
    if len(items) <= limit:
        return Page(items=list(items))
    cursor = urlsafe_b64encode(orjson.dumps([str(part) for part in key(items[limit - 1])]))
    return Page(items=list(items[:limit]), next_cursor=cursor.decode().rstrip("="))


def sorted_page(
    items: Iterable[Item], cursor: str | None, limit: int, key: Callable[[Item], Sequence[str]]
) -> Page[Item]:
    """Sorts and pages a list that is at hand whole."""
    ordered = sorted(items, key=lambda item: list(key(item)))
    if ordered and (last := after(cursor, len(key(ordered[0])))):
        ordered = [item for item in ordered if list(key(item)) > last]
    return page(ordered, limit, key)
