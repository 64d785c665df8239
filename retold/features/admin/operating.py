"""Operations that show how the pipeline stands."""

from datetime import datetime

from retold.features.admin import dead_letters
from retold.features.admin import status as standing
from retold.features.admin.dead_letters import Retried
from retold.features.admin.keys import Scope
from retold.features.admin.status import Status
from retold.features.arguments import Key
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page, after, page, sorted_page
from retold.projections.claims.space_settings import settings_of
from retold.projections.facts import directory
from retold.schemas.base import Frozen
from retold.schemas.ontology import Ontology

OPERATING = Part("Status")


class DeadLetter(Frozen):
    dead_letter_id: str
    stage: str
    location: str
    reason: str
    payload: str
    failed_at: datetime


class Discarded(Frozen):
    discarded: int


@OPERATING.route("GET /status")
def status(call: Call) -> Status:
    """Show lag, rate, dead letters and spend."""
    return standing.status(call.system, call.space, confined=call.access.space is not None)


@OPERATING.route("GET /spaces")
def list_spaces(call: Call, *, cursor: Cursor | None = None, limit: Limit = 100) -> Page[str]:
    """List the spaces that the key may read."""
    if call.access.space is not None:
        return Page(items=[call.access.space])
    with call.system.database.connection() as connection:
        return page(directory.spaces(connection, (after(cursor, 1) or [""])[0], limit + 1), limit, lambda each: [each])


@OPERATING.route("GET /ontology")
def get_ontology(call: Call) -> Ontology:
    """Get the space's predicates and relation types."""
    with call.system.database.connection() as connection:
        return settings_of(connection, [call.space])[call.space].ontology


@OPERATING.route("GET /dead-letters")
def list_dead_letters(call: Call, *, cursor: Cursor | None = None, limit: Limit = 50) -> Page[DeadLetter]:
    """List what failed, with the reason and the original."""
    found = [DeadLetter.model_validate(vars(each)) for each in dead_letters.letters(call.system, call.space)]
    return sorted_page(found, cursor, limit, lambda each: (each.failed_at.isoformat(), each.dead_letter_id))


@OPERATING.route("POST /dead-letters/{dead_letter_id}/retry", scope=Scope.ADMIN)
def retry_dead_letter(call: Call, dead_letter_id: Key) -> Retried:
    """Hand a dead letter to its stage again."""
    return dead_letters.retry(call.system, call.space, [dead_letter_id])


@OPERATING.route("POST /dead-letters/{dead_letter_id}/discard", scope=Scope.ADMIN, destructive=True)
def discard_dead_letter(call: Call, dead_letter_id: Key) -> Discarded:
    """Take a dead letter off the list. It stays in the log."""
    return Discarded(discarded=dead_letters.discard(call.system, call.space, [dead_letter_id]))
