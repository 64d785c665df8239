"""The operations of a primed session: its thoughts, their critiques, and the guide."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from retold.agents.thinking import library, notation, sessions
from retold.agents.thinking.critique import request_for
from retold.agents.work import thoughts
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.arguments import Key
from retold.features.operation import Call
from retold.features.paging import Cursor, Limit, Page
from retold.features.thinking import records
from retold.features.thinking.arguments import SESSION, THINKING, SessionId
from retold.features.thinking.critic import critique_of
from retold.features.thinking.results import ReasoningGuide, ThoughtReply
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Label, Number, Text
from retold.features.work.commands import Command, command, reading
from retold.features.work.pages import page_of
from retold.schemas.errors import NotFound, RetoldError
from retold.schemas.work.thoughts import Direction, Thought, ThoughtChain, ThoughtType

Numbered = Number | None


@THINKING.route(
    f"POST {SESSION}/thoughts", example={"session_id": "…", "content": "H: the tax lookup is uncached", "total": 5}
)
@command
def add_thought(
    call: Command,
    session_id: SessionId,
    content: Text,
    *,
    number: Annotated[Numbered, Field(description="By default the next on its line")] = None,
    total: Annotated[Numbered, Field(description="How many thoughts you now expect")] = None,
    next_needed: Annotated[bool, Field(description="False closes a branch, or completes the session")] = True,
    type: Annotated[ThoughtType | None, Field(description="By default from the content's mark, such as H:")] = None,
    direction: Annotated[Direction | None, Field(description="backward counts down from total")] = None,
    branch_id: Annotated[Label | None, Field(description="A branch's name. Without it, the main line")] = None,
    branch_from: Annotated[Numbered, Field(description="For a new branch: the number that it leaves from")] = None,
    from_branch_id: Annotated[Label | None, Field(description="Where branch_from is, if on a branch")] = None,
    revises: Annotated[Numbered, Field(description="The number of the thought that this corrects")] = None,
    critique: Annotated[bool, Field(description="Have a model critique it")] = False,
    include_guide: bool = False,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> ThoughtReply:
    """Add a thought to a session: a step, a branch or a revision.

    The guide to reasoning patterns comes with the first and the last. If a critique fails, the thought is still kept.
    """
    given = thoughts.Thinking(
        content=content,
        type=type or notation.type_of(content),
        number=number,
        total=total,
        next_needed=next_needed,
        direction=direction,
        branch_id=branch_id,
        branch_from=branch_from,
        from_branch_id=from_branch_id,
        revises=revises,
    )
    failure = None
    if critique:
        with records.rehearsal(call.system, call.space) as unit:  # so that no model is paid for a refused thought
            request = request_for(unit, sessions.think(unit, session_id, given, expected_version))
        try:
            given = replace(given, critique=critique_of(call.system, call.space, request))
        except RetoldError as error:
            failure = str(error)

    def add(unit: UnitOfWork) -> ThoughtReply:
        thought = sessions.think(unit, session_id, given, expected_version)
        return reply_to(unit, thought, failure, include_guide=include_guide)

    return call.run(add)


def reply_to(unit: UnitOfWork, thought: Thought, critique_error: str | None, *, include_guide: bool) -> ThoughtReply:
    chain = unit.get(ThoughtChain, thought.chain_id)
    return ThoughtReply(
        session_id=chain.id,
        thought=thought,
        status=chain.status,
        thought_count=chain.thought_count,
        branches=chain.branches,
        critique_error=critique_error,
        guide=library.guide() if include_guide or thought.position == 1 or chain.status != "active" else None,
    )


def _own(unit: UnitOfWork, session_id: str, thought_id: str) -> Thought:
    if (thought := unit.get(Thought, thought_id)).chain_id != session_id:
        raise NotFound(f"the thought {thought_id} belongs to another session")
    return thought


@THINKING.route(f"GET {SESSION}/thoughts", example={"session_id": "…", "branch_id": "main"})
def read_thoughts(
    call: Call,
    session_id: SessionId,
    *,
    thought_id: Key | None = None,
    number: Numbered = None,
    branch_id: Annotated[Label | None, Field(description="`main` is the main line")] = None,
    type: ThoughtType | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 50,
) -> Page[Thought]:
    """Read a session's thoughts as they were added: all, or by id, number, branch or type."""
    with records.rehearsal(call.system, call.space) as unit:
        sessions.enter(unit, session_id, "read_thoughts")
        if thought_id:
            return Page(items=[_own(unit, session_id, thought_id)])
    wanted = ("number = %s", number), ("type = %s", type), (f"coalesce(branch_id, '{thoughts.MAIN}') = %s", branch_id)
    with reading(call) as reader:
        own = ("chain_id = %s", session_id)
        return page_of(reader, Thought, own, *wanted, order="position", cursor=cursor, limit=limit)


@THINKING.route(f"POST {SESSION}/critique", example={"session_id": "…", "thought_id": "…"})
@command
def critique_thought(
    call: Command,
    session_id: SessionId,
    thought_id: Annotated[Key | None, Field(description="By default the latest")] = None,
    *,
    idempotency_key: IdempotencyKey = None,
) -> Thought:
    """Have a model critique a thought, and keep the critique with it."""
    with records.rehearsal(call.system, call.space) as unit:
        sessions.enter(unit, session_id, "critique_thought")
        found = (
            [_own(unit, session_id, thought_id)]
            if thought_id
            else unit.find(Thought, "-position", 1, chain_id=session_id)
        )
        if not found:
            raise NotFound("the session has no thought to critique; call add_thought first")
        request = request_for(unit, found[0])
    text = critique_of(call.system, call.space, request)
    return call.run(lambda unit: thoughts.critique(unit, found[0].id, text))


@THINKING.route(f"GET {SESSION}/guide", example={"session_id": "…"})
def get_reasoning_guide(call: Call, session_id: SessionId) -> ReasoningGuide:
    """Get the guide to reasoning patterns: forward, backward, branching and revising."""
    with records.rehearsal(call.system, call.space) as unit:
        sessions.enter(unit, session_id, "get_reasoning_guide")
    return ReasoningGuide(guide=library.guide())
