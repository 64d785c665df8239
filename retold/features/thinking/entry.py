"""The thinking operations that are always open: finding a session, starting one, and placing it."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Concatenate

from pydantic import Field

from retold.agents.thinking import library
from retold.agents.thinking.stages import Progress
from retold.agents.work.thoughts import update_chain
from retold.agents.work.unit_of_work import UnitOfWork
from retold.agents.work.wording import clipped
from retold.features.operation import Call, P, Scope
from retold.features.paging import Cursor, Limit, Page
from retold.features.thinking import records, roots
from retold.features.thinking.records import (
    SESSION,
    THINKING,
    Latest,
    RootName,
    SessionId,
    change_state,
    enter,
    learning_source,
    progress_of,
    unprimed,
)
from retold.features.thinking.results import (
    Heading,
    Learned,
    Navigation,
    Roots,
    SessionContext,
    SessionNotebook,
    Started,
    ThinkingSession,
    ThinkingState,
)
from retold.features.work.arguments import IdempotencyKey, Label, Metadata, Tags, Text, Title
from retold.features.work.commands import Command, command, page_of, query, reading, run_in
from retold.features.work.thoughts import create_thought_chain
from retold.projections.work.memories import LIVE
from retold.projections.work.records import Reader
from retold.schemas.errors import InvalidInput
from retold.schemas.work.memories import Memory
from retold.schemas.work.notebooks import Notebook
from retold.schemas.work.thoughts import (
    ChainStatus,
    Domain,
    DomainChosen,
    RootBound,
    SessionState,
    Thought,
    ThoughtChain,
)
from retold.streams.runtime.commands import execute

_SHOWN_SESSIONS, _SHOWN_CHOICES = 10, 200
_SHOWN_LEARNINGS, _LEARNING_LENGTH = 8, 500


@THINKING.route("GET /thinking/state", example={"session_id": "…"})
def get_state(call: Call, session_id: SessionId | None = None) -> ThinkingState:
    """Tell a thinking session's stage, the operations that are open, and the next step."""
    return ThinkingState.of(records.read_progress(call.system, call.space, session_id) if session_id else None)


@THINKING.route("GET /thinking/sessions", example={"project": "shop", "status": "active"})
@query
def list_sessions(
    reader: Reader,
    *,
    project: Label | None = None,
    task: Label | None = None,
    aspect: Label | None = None,
    status: ChainStatus | None = None,
    tag: Label | None = None,
    search: Annotated[Label | None, Field(description="A part of the title or the description")] = None,
    cursor: Cursor | None = None,
    limit: Limit = 20,
) -> Page[ThinkingSession]:
    """List thinking sessions, newest first."""
    filters = {"project": project, "task": task, "aspect": aspect, "status": status, "tag": tag, "search": search}
    found, now = page_of(reader, ThoughtChain, cursor, limit, "-created_at", is_session=True, **filters), reader.now()
    states = {state.chain_id: state for state in reader.find(SessionState, chain_id=[c.id for c in found.items])}
    progresses = (Progress(chain, states.get(chain.id) or unprimed(chain), now) for chain in found.items)
    return Page(items=[ThinkingSession.of(progress) for progress in progresses], next_cursor=found.next_cursor)


@THINKING.route("POST /thinking/navigate", scope=Scope.READ, example={"session_id": "…", "domain": "debugging"})
def navigate(
    call: Call,
    session_id: SessionId | None = None,
    *,
    project: Label | None = None,
    task: Label | None = None,
    aspect: Label | None = None,
    domain: Domain | None = None,
) -> Navigation:
    """Browse sessions by project, task and aspect. With a session_id, file it there or choose its domain.

    A change needs the write scope.
    """

    def move(unit: UnitOfWork, moved: str) -> Progress:
        enter(unit, moved, "navigate")
        update_chain(unit, moved, project=project, task=task, aspect=aspect)
        if domain:
            change_state(unit, moved, DomainChosen, domain=domain)
        return progress_of(unit, moved)

    if session_id and (project or task or aspect or domain):
        call.access.check(call.space, Scope.WRITE)
        progress: Progress | None = execute(call.system.store, call.space, lambda unit: move(unit, session_id))
    elif domain:
        raise InvalidInput("a domain belongs to a session: pass its session_id too, or give the domain to start_new")
    else:
        progress = records.read_progress(call.system, call.space, session_id) if session_id else None
    if progress:
        project, task, aspect = progress.chain.project, progress.chain.task, progress.chain.aspect
    place = {"project": project, "task": task, "aspect": aspect}
    level = next((name for name, value in place.items() if not value), None)
    with reading(call) as reader:
        counts = reader.count_by(ThoughtChain, level, _SHOWN_CHOICES, is_session=True, **place) if level else []
    choices = [Heading(name=name, sessions=count) for name, count in counts]
    here = list_sessions(call, project=project, task=task, aspect=aspect, limit=_SHOWN_SESSIONS).items
    return Navigation.of(
        progress, level=level, choices=choices, sessions=[e for e in here if e.session_id != session_id]
    )


def _with_learnings(start: Callable[Concatenate[Call, P], Started]) -> Callable[Concatenate[Call, P], Started]:
    """They are added after the command, whose kept answer would outlive their erasure."""

    @wraps(start)
    def perform(call: Call, /, *args: P.args, **kwargs: P.kwargs) -> Started:
        started = start(call, *args, **kwargs)
        if not (started.session and started.session.project):
            return started
        with reading(call) as reader:
            return started.model_copy(update={"learnings": _learnings_of(reader, started.session.project)})

    return perform


def _learnings_of(reader: Reader, project: str) -> list[Learned]:
    """What was extracted from its sessions, and their decisions that no later thought has revised."""
    sessions = reader.select(ThoughtChain, order="-updated_at", limit=_SHOWN_CHOICES, is_session=True, project=project)
    session_ids, latest = [session.id for session in sessions], "-created_at"
    decisions = reader.select(Thought, order=latest, limit=_SHOWN_CHOICES, chain_id=session_ids, type="decision")
    revisions = reader.select(Thought, chain_id=session_ids, revises_id=[thought.id for thought in decisions])
    revised = {(thought.revises_id, thought.branch_id) for thought in revisions}
    standing = [t.stored_memory_id for t in decisions if t.stored_memory_id and (t.id, t.branch_id) not in revised]
    found = reader.select(
        Memory, LIVE, order=latest, limit=_SHOWN_LEARNINGS, source=[*map(learning_source, session_ids)]
    )
    found += reader.select(Memory, LIVE, order=latest, limit=_SHOWN_LEARNINGS, memory_id=standing)
    return [
        Learned(memory_id=memory.id, content=clipped(memory.content, _LEARNING_LENGTH), confidence=memory.confidence)
        for memory in sorted(found, key=lambda memory: memory.created_at, reverse=True)[:_SHOWN_LEARNINGS]
    ]


@THINKING.route(
    "POST /thinking/sessions", example={"title": "Why is checkout slow?", "project": "shop", "domain": "debugging"}
)
@_with_learnings
@command
def start_new(
    call: Command,
    title: Annotated[Title | None, Field(description="By default its project, task and aspect")] = None,
    *,
    project: Label | None = None,
    task: Label | None = None,
    aspect: Label | None = None,
    domain: Domain | None = None,
    root: RootName | None = None,
    description: Text | None = None,
    tags: Tags = (),
    metadata: Metadata | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Started:
    """Start a thinking session. Later calls carry the session_id that it gives, with the project's learnings."""
    bound = roots.chosen(call.system, call.access, root) if root else None
    project = project or (bound and bound.name and bound.name[:200]) or None
    called = title or " / ".join(filter(None, (project, task, aspect))) or "Untitled"

    def start(unit: UnitOfWork) -> Started:
        chain = run_in(
            unit,
            create_thought_chain,
            called,
            project=project,
            task=task,
            aspect=aspect,
            description=description,
            tags=tags,
            metadata=metadata,
        )
        if domain:
            change_state(unit, chain.id, DomainChosen, domain=domain)
        if bound:
            change_state(unit, chain.id, RootBound, root=bound.uri)
        return Started.of(progress_of(unit, chain.id))

    return call.run(start)


def context_of(unit: UnitOfWork, session_id: str, latest: int) -> SessionContext:
    progress = progress_of(unit, session_id)
    thoughts = unit.find(Thought, "-position", latest, chain_id=session_id)[::-1]
    notebooks = [
        SessionNotebook(notebook_id=notebook.id, title=notebook.title, cells=len(notebook.cell_ids))
        for notebook in unit.find(Notebook, "-created_at", _SHOWN_CHOICES, session_id=session_id)
    ]
    primer = library.primer() if progress.state.primed else None
    return SessionContext.of(progress, thoughts=thoughts, primer=primer, session_notebooks=notebooks)


@THINKING.route(f"GET {SESSION}/context", example={"session_id": "…"})
def load_context(call: Call, session_id: SessionId, *, latest: Latest = 20) -> SessionContext:
    """Pick up an earlier thinking session: its stage, which it has kept, its latest thoughts and its notebooks."""
    with records.dry_run(call.system, call.space) as unit:
        return context_of(unit, session_id, latest)


@THINKING.route("GET /thinking/roots")
def list_roots(call: Call, session_id: SessionId | None = None) -> Roots:
    """List the folders that a session can be bound to: the MCP client's roots, and the operator's."""
    bound = records.read_progress(call.system, call.space, session_id).state.root if session_id else None
    return Roots(roots=roots.offered(call.system), bound=bound)


@THINKING.route("POST /thinking/roots", example={"root": "file:///home/ivan/shop", "session_id": "…"})
def bind_root(call: Call, root: RootName, session_id: SessionId | None = None) -> ThinkingState:
    """Bind a session to a root, inside which its notebooks' files stay. With no session_id, start one there."""
    if session_id is None:
        return start_new(call, root=root)
    bound = roots.chosen(call.system, call.access, root)

    def bind(unit: UnitOfWork) -> ThinkingState:
        change_state(unit, session_id, RootBound, root=bound.uri)
        return ThinkingState.of(progress_of(unit, session_id))

    return execute(call.system.store, call.space, bind)
