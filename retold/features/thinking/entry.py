"""The thinking operations that are always open: finding a session, starting one, and placing it."""

from typing import Annotated, Literal

from pydantic import Field

from retold.agents.thinking import library, sessions
from retold.agents.thinking.stages import Standing
from retold.agents.work import chains
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.admin.keys import Scope
from retold.features.operation import Call
from retold.features.paging import Cursor, Limit, Page
from retold.features.thinking import records, roots
from retold.features.thinking.arguments import SESSION, THINKING, Latest, RootName, SessionId
from retold.features.thinking.results import Heading, Navigation, Roots, SessionContext, ThinkingSession, ThinkingState
from retold.features.work.arguments import IdempotencyKey, Label, Metadata, Tags, Text, Title
from retold.features.work.commands import Command, command, reading
from retold.features.work.pages import page_of
from retold.projections.work.records import Condition
from retold.schemas.errors import InvalidInput
from retold.schemas.work.sessions import Domain, SessionState
from retold.schemas.work.thoughts import ChainStatus, Thought, ThoughtChain
from retold.streams.stages.work.commands import execute

_LEVELS: tuple[Literal["project", "task", "aspect"], ...] = ("project", "task", "aspect")
_SHOWN_SESSIONS, _SHOWN_CHOICES = 10, 200


@THINKING.route("GET /thinking/state", example={"session_id": "…"})
def get_state(call: Call, session_id: SessionId | None = None) -> ThinkingState:
    """Tell a thinking session's stage, the operations that are open, and the next step."""
    return ThinkingState.of(records.standing(call.system, call.space, session_id) if session_id else None)


def _filed(*place: str | None) -> list[Condition]:
    return [("workflow_id IS NULL",), *((f"{name} = %s", each) for name, each in zip(_LEVELS, place, strict=True))]


@THINKING.route("GET /thinking/sessions", example={"project": "shop", "status": "active"})
def list_sessions(
    call: Call,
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
    titled = ("strpos(lower(concat_ws(' ', title, description)), lower(%s)) > 0", search)
    wanted = (*_filed(project, task, aspect), ("status = %s", status), ("%s = ANY (tags)", tag), titled)
    with reading(call) as reader:
        found, now = page_of(reader, ThoughtChain, *wanted, cursor=cursor, limit=limit), reader.now()
        states = {each.chain_id: each for each in reader.find(SessionState, {"chain_id": [c.id for c in found.items]})}
    standings = (Standing(each, states.get(each.id) or sessions.unprimed(each), now) for each in found.items)
    return Page(items=[ThinkingSession.of(each) for each in standings], next_cursor=found.next_cursor)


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

    def move(unit: UnitOfWork, moved: str) -> Standing:
        sessions.enter(unit, moved, "navigate")
        chains.update(unit, moved, project=project, task=task, aspect=aspect)
        if domain:
            sessions.choose_domain(unit, moved, domain)
        return sessions.standing_of(unit, moved)

    if session_id and (project or task or aspect or domain):
        call.access.check(call.space, Scope.WRITE)
        standing: Standing | None = execute(call.system.store, call.space, lambda unit: move(unit, session_id))
    elif domain:
        raise InvalidInput("a domain belongs to a session: pass its session_id too, or give the domain to start_new")
    else:
        standing = records.standing(call.system, call.space, session_id) if session_id else None
    if standing:
        project, task, aspect = standing.chain.project, standing.chain.task, standing.chain.aspect
    level = next((name for name, each in zip(_LEVELS, (project, task, aspect), strict=True) if not each), None)
    choices = _headings(call, level, _filed(project, task, aspect)) if level else []
    here = list_sessions(call, project=project, task=task, aspect=aspect, limit=_SHOWN_SESSIONS).items
    return Navigation.of(
        standing, level=level, choices=choices, sessions=[e for e in here if e.session_id != session_id]
    )


def _headings(call: Call, level: str, filed: list[Condition]) -> list[Heading]:
    with reading(call) as reader:
        where, values = reader.where(filed)
        query = f"""SELECT {level}, count(*) FROM {ThoughtChain.TABLE} t WHERE {where} AND {level} IS NOT NULL
                    GROUP BY 1 ORDER BY max(updated_at) DESC LIMIT {_SHOWN_CHOICES}"""
        return [Heading(name=name, sessions=count) for name, count in reader.connection.execute(query, values)]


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
        chain = chains.start(
            unit,
            called,
            project=project,
            task=task,
            aspect=aspect,
            description=description,
            tags=tags,
            metadata=metadata,
        )
        if domain:
            sessions.choose_domain(unit, chain.id, domain)
        if bound:
            sessions.bind(unit, chain.id, bound.uri)
        return ThinkingState.of(sessions.standing_of(unit, chain.id))

    return call.run(start)


def context_of(unit: UnitOfWork, session_id: str, latest: int) -> SessionContext:
    standing = sessions.standing_of(unit, session_id)
    thoughts = unit.find(Thought, "-position", latest, chain_id=session_id)[::-1]
    return SessionContext.of(standing, thoughts=thoughts, primer=library.primer() if standing.state.primed else None)


@THINKING.route(f"GET {SESSION}/context", example={"session_id": "…"})
def load_context(call: Call, session_id: SessionId, *, latest: Latest = 20) -> SessionContext:
    """Pick up an earlier thinking session: its stage, which it has kept, and its latest thoughts."""
    with records.rehearsal(call.system, call.space) as unit:
        return context_of(unit, session_id, latest)


@THINKING.route("GET /thinking/roots")
def list_roots(call: Call, session_id: SessionId | None = None) -> Roots:
    """List the folders that a session can be bound to: the MCP client's roots, and the operator's."""
    bound = records.standing(call.system, call.space, session_id).state.root if session_id else None
    return Roots(roots=roots.offered(call.system), bound=bound)


@THINKING.route("POST /thinking/roots", example={"root": "file:///home/ivan/shop", "session_id": "…"})
def bind_root(call: Call, root: RootName, session_id: SessionId | None = None) -> ThinkingState:
    """Bind a session to a root, inside which its notebooks' files stay. With no session_id, start one there."""
    if session_id is None:
        return start_new(call, root=root)
    bound = roots.chosen(call.system, call.access, root)

    def bind(unit: UnitOfWork) -> ThinkingState:
        sessions.bind(unit, session_id, bound.uri)
        return ThinkingState.of(sessions.standing_of(unit, session_id))

    return execute(call.system.store, call.space, bind)
