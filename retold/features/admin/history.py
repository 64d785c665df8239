"""Operations that read history again, or erase it."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from retold.features.admin import erase as erasing
from retold.features.admin import runs
from retold.features.admin.diff import Diff, diff
from retold.features.admin.keys import Scope
from retold.features.admin.runs import Progress, RunSummary
from retold.features.arguments import EntityName, Key, Since
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page, sorted_page
from retold.schemas.errors import Forbidden, InvalidInput
from retold.streams.admin.erasure import Receipt
from retold.streams.admin.runs import Plan

HISTORY = Part("Runs and erasure")
MaxCost = Annotated[float | None, Field(ge=0, description="Pause before spending more dollars; call again to go on")]


@HISTORY.route("GET /runs")
def list_runs(call: Call, *, cursor: Cursor | None = None, limit: Limit = 100) -> Page[RunSummary]:
    """List the extraction runs, oldest first."""
    found = runs.listed(call.system, call.space)
    return sorted_page(found, cursor, limit, lambda each: (each.started_at.isoformat(), each.run))


@HISTORY.route("POST /runs", scope=Scope.ADMIN, example={"extractor": "local"})
def reprocess(
    call: Call,
    extractor: Literal["local", "claude", "openai"] | None = None,
    *,
    model: Key | None = None,
    chats: Annotated[Sequence[Key], Field(max_length=1000)] = (),
    since: Since | None = None,
    until: Since | None = None,
    max_cost: MaxCost = None,
) -> Progress:
    """Read the space's messages again as a new run, while the live one keeps serving. It answers when done."""
    settings = call.system.settings
    if extractor not in (None, "local", settings.extractor, *settings.providers):
        raise Forbidden(f"the operator has not allowed {extractor}: see RETOLD_PROVIDERS")
    plan = Plan(extractor or settings.extractor, model, None, [call.space], chats, since, until)
    return runs.reprocess(call.system, plan, max_cost=max_cost)


@HISTORY.route("GET /runs/{run}/diff")
def diff_run(call: Call, run: Key) -> Diff:
    """Show the facts and relations that promoting a run would add, lose and change."""
    return diff(call.system, run, call.space)


@HISTORY.route("POST /runs/{run}/promote", scope=Scope.ADMIN)
def promote_run(call: Call, run: Key, *, max_cost: MaxCost = None) -> Progress:
    """Make a run the live one. Promoting the old run is the rollback."""
    return runs.promote(call.system, run, call.space, max_cost)


@HISTORY.route("POST /erase", scope=Scope.ADMIN, destructive=True, example={"chat": "team", "id": "1"})
def erase(
    call: Call,
    *,
    entity: EntityName | None = None,
    chat: Key | None = None,
    id: Annotated[Key | None, Field(description="With `chat`: only this message")] = None,
    all: Annotated[bool, Field(description="The whole space")] = False,
) -> Receipt:
    """Erase an entity, a chat, a message or the space for good: from the views, the log and any later import."""
    if (entity is not None) + (chat is not None) + all != 1 or (id is not None and chat is None):
        raise InvalidInput("name one thing to erase: entity, chat, chat with id, or all")
    return erasing.erase(call.system, call.space, entity=entity, chat=chat, message_id=id, everything=all)
