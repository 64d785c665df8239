"""The operations of a started session: the primer, and resuming, changing, exporting and deleting it."""

from collections.abc import Sequence
from typing import Literal

from retold.adapters.markdown_text import fenced, inline
from retold.agents.thinking import library
from retold.agents.work.thoughts import update_chain
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.operation import Call, Scope
from retold.features.thinking import records
from retold.features.thinking.entry import context_of
from retold.features.thinking.records import SESSION, THINKING, Latest, SessionId, change_state, enter, progress_of
from retold.features.thinking.results import (
    Primed,
    SessionContext,
    SessionDetails,
    SessionExport,
    ThinkingSession,
    ThinkingState,
)
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Label, Metadata, Tags, Text, Title
from retold.features.work.commands import erase_record, transaction
from retold.schemas.work.thoughts import ChainChanged, ChainStatus, SessionPrimed, Thought, ThoughtChain
from retold.streams.admin.erasure import Receipt


@THINKING.route(f"POST {SESSION}/cipher", example={"session_id": "…"})
@transaction
def cipher(unit: UnitOfWork, session_id: SessionId) -> Primed:
    """Get the short notation for thoughts. This unlocks thoughts and notebooks."""
    change_state(unit, session_id, SessionPrimed, primed=True)
    return Primed.of(progress_of(unit, session_id), primer=library.primer())


@THINKING.route(f"GET {SESSION}", example={"session_id": "…"})
def get_session(call: Call, session_id: SessionId) -> SessionDetails:
    """Get a thinking session with all its thoughts."""
    with records.dry_run(call.system, call.space) as unit:
        session = ThinkingSession.of(enter(unit, session_id, "get_session"))
        return SessionDetails(session=session, thoughts=unit.find(Thought, "position", chain_id=session_id))


@THINKING.route(f"POST {SESSION}/resume", example={"session_id": "…"})
@transaction
def resume_session(unit: UnitOfWork, session_id: SessionId, *, latest: Latest = 20) -> SessionContext:
    """Make a session active again, and get its stage and its latest thoughts."""
    enter(unit, session_id, "resume_session")
    update_chain(unit, session_id, status="active")
    return context_of(unit, session_id, latest)


@THINKING.route(f"PATCH {SESSION}", example={"session_id": "…", "status": "completed", "tags": ["solved"]})
@transaction
def update_session(
    unit: UnitOfWork,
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
    enter(unit, session_id, "update_session")
    chain = update_chain(unit, session_id, status=status, expected_version=expected_version, **said, **filed)
    if idempotency_key and not unit.events:
        unit.put(ChainChanged, chain)  # the kept answer has the title, and is erased only with what changed
    return ThinkingState.of(progress_of(unit, session_id))


@THINKING.route(f"GET {SESSION}/export", example={"session_id": "…", "format": "markdown"})
def export_session(
    call: Call, session_id: SessionId, format: Literal["markdown", "json"] = "markdown"
) -> SessionExport:
    """Get a session with its branches, revisions and critiques as one document."""
    if format == "json":
        whole = get_session(call, session_id).model_dump_json(indent=2)
        return SessionExport(format=format, media_type="application/json", content=whole)
    with records.dry_run(call.system, call.space) as unit:
        chain = enter(unit, session_id, "export_session").chain
        text = _as_markdown(chain, unit.find(Thought, "position", chain_id=session_id))
    return SessionExport(format=format, media_type="text/markdown", content=text)


@THINKING.route(f"DELETE {SESSION}", scope=Scope.ADMIN, destructive=True, example={"session_id": "…"})
def delete_session(call: Call, session_id: SessionId) -> Receipt:
    """Erase a session for good, from the log too, with its thoughts and the memories that came of them."""
    records.read_progress(call.system, call.space, session_id)  # a workflow's chain is no session
    return erase_record(call.system, call.space, ThoughtChain, session_id)


def _heading(thought: Thought) -> str:
    notes = [
        thought.type != "reasoning" and thought.type,
        thought.direction == "backward" and "backward",
        thought.branch_id and f"branch {inline(thought.branch_id)}, from {thought.branch_from}",
        thought.revises and f"revises {thought.revises}",
    ]
    said = "; ".join(str(note) for note in notes if note)
    return f"## Thought {thought.number} of {thought.total}" + (f" ({said})" if said else "")


def _as_markdown(chain: ThoughtChain, thoughts: Sequence[Thought]) -> str:
    facts = {
        "Session": chain.id,
        "Project": chain.project,
        "Task": chain.task,
        "Aspect": chain.aspect,
        "Tags": ", ".join(chain.tags),
        "Status": chain.status,
        "Started": f"{chain.created_at:%Y-%m-%d %H:%M %Z}",
    }
    parts = [
        f"# {inline(chain.title)}",
        "\n".join(f"- {name}: {inline(value)}" for name, value in facts.items() if value),
    ]
    parts += [fenced("text", chain.description)] if chain.description else []
    for thought in thoughts:
        parts += [
            _heading(thought),
            fenced("text", thought.content),
            *(["Critique:", fenced("text", thought.critique)] if thought.critique else []),
        ]
    return "\n\n".join(parts) + "\n"
