"""The thinking operations that are always open: finding a session, starting one, and placing it."""

from typing import Annotated

from pydantic import Field

from retold.agents.thinking import library
from retold.agents.thinking.stages import Progress
from retold.agents.work.thoughts import update_chain
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.operation import Call, Scope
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
    progress_of,
    unprimed,
)
from retold.features.thinking.results import Heading, Navigation, Roots, SessionContext, ThinkingSession, ThinkingState
from retold.features.work.arguments import IdempotencyKey, Label, Metadata, Tags, Text, Title
from retold.features.work.commands import Command, command, page_of, query, reading, run_in
from retold.features.work.thoughts import create_thought_chain
from retold.projections.work.records import Reader
from retold.schemas.errors import InvalidInput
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


@THINKING.route(
    "POST /thinking/sessions", example={"title": "Why is checkout slow?", "project": "shop", "domain": "debugging"}
)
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
) -> ThinkingState:
    """Start a thinking session. Later calls carry the session_id that it gives."""
    bound = roots.chosen(call.system, call.access, root) if root else None
    project = project or (bound and bound.name and bound.name[:200]) or None
    called = title or " / ".join(filter(None, (project, task, aspect))) or "Untitled"

    def start(unit: UnitOfWork) -> ThinkingState:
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
        return ThinkingState.of(progress_of(unit, chain.id))

    return call.run(start)


def context_of(unit: UnitOfWork, session_id: str, latest: int) -> SessionContext:
    progress = progress_of(unit, session_id)
    thoughts = unit.find(Thought, "-position", latest, chain_id=session_id)[::-1]
    return SessionContext.of(progress, thoughts=thoughts, primer=library.primer() if progress.state.primed else None)


@THINKING.route(f"GET {SESSION}/context", example={"session_id": "…"})
def load_context(call: Call, session_id: SessionId, *, latest: Latest = 20) -> SessionContext:
    """Pick up an earlier thinking session: its stage, which it has kept, and its latest thoughts."""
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
