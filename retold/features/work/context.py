"""The context package."""

from typing import Annotated

from pydantic import Field

from retold.agents.work.package import ContextPackage
from retold.features.admin.keys import Scope
from retold.features.arguments import Key, Query
from retold.features.operation import Call, Part
from retold.features.work.arguments import ContextId, Entities
from retold.features.work.package import gather

CONTEXT = Part("Context package")


@CONTEXT.route("POST /context-package", scope=Scope.READ, example={"workflow_id": "…", "step": "Draft the advice"})
def get_context_package(
    call: Call,
    workflow_id: Key,
    *,
    step: Query | None = None,
    context_id: ContextId | None = None,
    entities: Entities = (),
    max_tokens: Annotated[int, Field(ge=50, le=1_000_000)] = 2000,
) -> ContextPackage:
    """All that an agent needs for its next step, within a budget of tokens.

    That is the goal stack, working memory, recent actions, memories and procedures that bear on the `step` (or else
    the current goal), the focus's links, and what is known of the people involved.
    """
    return gather(
        call.system, call.space, workflow_id, step=step, context_id=context_id, entities=entities, max_tokens=max_tokens
    )
