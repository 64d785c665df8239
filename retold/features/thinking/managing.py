"""The operations of a started session: the primer, and resuming, changing, exporting and deleting it."""

from typing import Literal

from retold.agents.thinking import library, markdown, sessions
from retold.agents.work import chains
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.admin.keys import Scope
from retold.features.operation import Call
from retold.features.thinking import records
from retold.features.thinking.arguments import SESSION, THINKING, Latest, SessionId
from retold.features.thinking.entry import context_of
from retold.features.thinking.results import (
    Primed,
    SessionContext,
    SessionDetails,
    SessionExport,
    ThinkingSession,
    ThinkingState,
)
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Label, Metadata, Tags, Text, Title
from retold.features.work.commands import Command, command
from retold.features.work.erasing import erase_record
from retold.schemas.work.thoughts import ChainChanged, ChainStatus, Thought, ThoughtChain
from retold.streams.admin.erasure import Receipt
from retold.streams.stages.work.commands import execute


@THINKING.route(f"POST {SESSION}/cipher", example={"session_id": "…"})
def cipher(call: Call, session_id: SessionId) -> Primed:
    """Get the short notation for thoughts. This unlocks thoughts and notebooks."""

    def prime(unit: UnitOfWork) -> Primed:
        sessions.prime(unit, session_id)
        return Primed.of(sessions.standing_of(unit, session_id), primer=library.primer())

    return execute(call.system.store, call.space, prime)


@THINKING.route(f"GET {SESSION}", example={"session_id": "…"})
def get_session(call: Call, session_id: SessionId) -> SessionDetails:
    """Get a thinking session with all its thoughts."""
    with records.rehearsal(call.system, call.space) as unit:
        session = ThinkingSession.of(sessions.enter(unit, session_id, "get_session"))
        return SessionDetails(session=session, thoughts=unit.find(Thought, "position", chain_id=session_id))


@THINKING.route(f"POST {SESSION}/resume", example={"session_id": "…"})
def resume_session(call: Call, session_id: SessionId, *, latest: Latest = 20) -> SessionContext:
    """Make a session active again, and get its stage and its latest thoughts."""

    def resume(unit: UnitOfWork) -> SessionContext:
        sessions.enter(unit, session_id, "resume_session")
        chains.update(unit, session_id, status="active")
        return context_of(unit, session_id, latest)

    return execute(call.system.store, call.space, resume)


@THINKING.route(f"PATCH {SESSION}", example={"session_id": "…", "status": "completed", "tags": ["solved"]})
@command
def update_session(
    call: Command,
    session_id: SessionId,
    *,
    title: Title | None = None,
    description: Text | None = None,
    project: Label | None = None,
    task: Label | None = None,
    aspect: Label | None = None,
    tags: Tags | None = None,
    status: ChainStatus | None = None,
    metadata: Metadata | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> ThinkingState:
    """End a session, or change its title, description, filing, tags or metadata."""
    said = {"title": title, "description": description, "tags": tags, "metadata": metadata}
    filed = {"project": project, "task": task, "aspect": aspect}

    def update(unit: UnitOfWork) -> ThinkingState:
        sessions.enter(unit, session_id, "update_session")
        chain = chains.update(unit, session_id, status=status, expected_version=expected_version, **said, **filed)
        if idempotency_key and not unit.events:
            unit.put(ChainChanged, chain)  # the kept answer has the title, and is erased only with what changed
        return ThinkingState.of(sessions.standing_of(unit, session_id))

    return call.run(update)


@THINKING.route(f"GET {SESSION}/export", example={"session_id": "…", "format": "markdown"})
def export_session(
    call: Call, session_id: SessionId, format: Literal["markdown", "json"] = "markdown"
) -> SessionExport:
    """Get a session with its branches, revisions and critiques as one document."""
    if format == "json":
        whole = get_session(call, session_id).model_dump_json(indent=2)
        return SessionExport(format=format, media_type="application/json", content=whole)
    with records.rehearsal(call.system, call.space) as unit:
        chain = sessions.enter(unit, session_id, "export_session").chain
        text = markdown.session_text(chain, unit.find(Thought, "position", chain_id=session_id))
    return SessionExport(format=format, media_type="text/markdown", content=text)


@THINKING.route(f"DELETE {SESSION}", scope=Scope.ADMIN, destructive=True, example={"session_id": "…"})
def delete_session(call: Call, session_id: SessionId) -> Receipt:
    """Erase a session for good, from the log too, with its thoughts and the memories that came of them."""
    records.standing(call.system, call.space, session_id)  # a workflow's chain is no session
    return erase_record(call.system, call.space, ThoughtChain, session_id)
