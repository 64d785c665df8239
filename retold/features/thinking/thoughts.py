"""The operations of a primed session: its thoughts, their critiques, the guide and the mental models."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from retold.agents.memory_text import literal
from retold.agents.models.interface import Request, Stop, UserTurn
from retold.agents.thinking import library
from retold.agents.thinking.library import MODELS, ListedModel, MentalModel, type_of
from retold.agents.thinking.stages import Locked
from retold.agents.work import thoughts
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.arguments import Key
from retold.features.operation import Call
from retold.features.paging import Cursor, Limit, Page
from retold.features.thinking import records
from retold.features.thinking.peer import peer
from retold.features.thinking.records import SESSION, THINKING, SessionId, add_to_session, enter
from retold.features.thinking.results import ReasoningGuide, ThoughtReply
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Label, Number, Text
from retold.features.work.commands import Command, command, page_of, reading
from retold.schemas.errors import Misconfigured, NotFound, RetoldError
from retold.schemas.storable import storable
from retold.schemas.work.thoughts import Direction, Thought, ThoughtChain, ThoughtCritiqued, ThoughtType
from retold.system import System

Numbered = Number | None

_EARLIER = 12
_EARLIER_CHARACTERS = 2000
_OWN_CHARACTERS = 20_000

_LONGEST = 20_000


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
    given = call.arguments_as(thoughts.NewThought, type=type or type_of(content), critique=None)
    failure = None
    if critique:
        with records.dry_run(call.system, call.space) as unit:  # so that no model is paid for a refused thought
            request = _critique_request(unit, add_to_session(unit, session_id, given, expected_version))
        try:
            given = replace(given, critique=critique_of(call.system, call.space, request))
        except RetoldError as error:
            failure = str(error)

    def add(unit: UnitOfWork) -> ThoughtReply:
        thought = add_to_session(unit, session_id, given, expected_version)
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
    with records.dry_run(call.system, call.space) as unit:
        enter(unit, session_id, "read_thoughts")
        if thought_id:
            return Page(items=[_own(unit, session_id, thought_id)])
    with reading(call) as reader:
        filters = {"number": number, "type": type, "branch_id": branch_id}
        return page_of(reader, Thought, cursor, limit, "position", chain_id=session_id, **filters)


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
    with records.dry_run(call.system, call.space) as unit:
        enter(unit, session_id, "critique_thought")
        if thought_id:
            thought = _own(unit, session_id, thought_id)
        elif latest := unit.find(Thought, "-position", 1, chain_id=session_id):
            [thought] = latest
        else:
            raise NotFound("the session has no thought to critique; call add_thought first")
        request = _critique_request(unit, thought)
    text = critique_of(call.system, call.space, request)
    return call.run(
        lambda unit: unit.put(ThoughtCritiqued, unit.get_for_update(Thought, thought.id).replace(critique=text))
    )


@THINKING.route(f"GET {SESSION}/guide", example={"session_id": "…"})
def get_reasoning_guide(call: Call, session_id: SessionId) -> ReasoningGuide:
    """Get the guide to reasoning patterns: forward, backward, branching and revising."""
    with records.dry_run(call.system, call.space) as unit:
        enter(unit, session_id, "get_reasoning_guide")
    return ReasoningGuide(guide=library.guide())


def _critique_request(unit: UnitOfWork, thought: Thought) -> Request:
    """Shows the line that led to the thought, and what it revises. Other branches would only mislead."""
    earlier, step = list[Thought](), thought
    while len(earlier) < _EARLIER and step.previous_id and (before := unit.get_or_none(Thought, step.previous_id)):
        earlier.append(step := before)
    if thought.revises_id and (revised := unit.get_or_none(Thought, thought.revises_id)) and revised not in earlier:
        earlier.append(revised)
    lines = [
        f"Session: {literal(unit.get(ThoughtChain, thought.chain_id).title, 500)}",
        *(_line(thought, _EARLIER_CHARACTERS) for thought in reversed(earlier)),
        f"To critique, in a {thought.direction} chain: {_line(thought, _OWN_CHARACTERS)}",
    ]
    return Request(library.text("critic.txt"), (UserTurn("\n".join(lines)),), max_tokens=2000)


def _line(thought: Thought, limit: int) -> str:
    revises = f", revises #{thought.revises}" if thought.revises else ""
    return f"#{thought.number} ({thought.type}{revises}) {literal(thought.content, limit)}"


def critique_of(system: System, space: str, request: Request) -> str:
    if system.settings.providers:
        reply = system.caller("ASK").complete(space, "critique", request)
        if reply.stop not in (Stop.END_TURN, Stop.MAX_TOKENS):
            raise RetoldError(f"the model gave no critique ({reply.stop})")
        said = reply.text
    elif (sampled := peer().sample(request)) is not None:
        said = sampled
    else:
        raise Misconfigured(
            "a critique needs a model: set RETOLD_PROVIDERS to claude or openai, and its key, "
            "or use an MCP client that offers sampling"
        )
    if not (text := storable(said).strip()):
        raise RetoldError("the model's critique was empty")
    return text[:_LONGEST]


def _open_to(call: Call, session_id: str, operation: str) -> list[str]:
    with records.dry_run(call.system, call.space) as unit:
        domain = enter(unit, session_id, operation).state.domain
    return [name for name, domains in MODELS.items() if domain in domains]


@THINKING.route(f"GET {SESSION}/mental-models", example={"session_id": "…"})
def list_mental_models(call: Call, session_id: SessionId) -> Page[ListedModel]:
    """List the mental models of the session's domain, and when each helps."""
    names = _open_to(call, session_id, "list_mental_models")
    return Page(items=[ListedModel.model_validate(vars(library.mental_model(name))) for name in names])


@THINKING.route(f"GET {SESSION}/mental-models/{{name}}", example={"session_id": "…", "name": "bisection"})
def get_mental_model(call: Call, session_id: SessionId, name: Key) -> MentalModel:
    """Get one mental model of the session's domain: its steps, an example and its traps."""
    names = _open_to(call, session_id, "get_mental_model")
    name = "-".join(name.lower().replace("_", " ").split())
    if name not in MODELS:
        raise NotFound(f"no mental model is called {name!r:.80}; this domain has {', '.join(names)}")
    if name not in names:
        domains = " or ".join(MODELS[name])
        raise Locked(f"{name} is locked. To unlock it, call navigate with the session_id and the domain {domains}")
    return library.mental_model(name)
