"""Reports and diagrams, and what a workflow's report says in each style."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Annotated, Literal

import orjson
from pydantic import Field

from retold.agents.goal_loop import plans
from retold.agents.work import goals
from retold.agents.work.wording import clipped, outcome_of, sentence
from retold.features.arguments import Key
from retold.features.operation import Call, Part
from retold.features.work.commands import check_workflow, reading
from retold.features.work.diagrams import chain_diagram, network_diagram, workflow_diagram
from retold.features.work.document import Block, Code, Heading, Items, Paragraph, to_html, to_markdown
from retold.features.work.search import link_waiting
from retold.features.work.thoughts import get_thought_chain
from retold.features.work.workflows import workflow_details
from retold.projections.work.memories import network_around, whole_network
from retold.schemas.errors import InvalidInput
from retold.schemas.work.actions import Action, Artifact
from retold.schemas.work.agent_runs import PlanStep
from retold.schemas.work.details import Report, WorkflowDetails
from retold.schemas.work.thoughts import Thought
from retold.schemas.work.workflows import Goal

Style = Literal["professional", "concise", "narrative", "technical"]
_SHORT, _LONG, _LESSONS = 160, 600, 10

REPORTS = Part("Reports")
Format = Literal["markdown", "html", "json", "mermaid"]

_MEDIA_TYPES = {
    "markdown": "text/markdown",
    "html": "text/html",
    "json": "application/json",
    "mermaid": "text/vnd.mermaid",
}
_LINKED_FIRST = 50


def _time(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _words(status: str) -> str:
    return status.replace("_", " ")


def _progress(details: WorkflowDetails) -> Paragraph:
    workflow, done = details.workflow, sum(goal.status == "completed" for goal in details.goals)
    ended = f", ended {_time(workflow.ended_at)}" if workflow.ended_at else ""
    actions = ", ".join(f"{n} {_words(status)}" for status, n in Counter(a.status for a in details.actions).items())
    told = f"Started {_time(workflow.created_at)}{ended}. Goals completed: {done} of {len(details.goals)}."
    told += f" Actions: {actions or 'none'}. {sentence(workflow.reason or '')}"
    return Paragraph(told.strip(), f"{workflow.status.capitalize()}.")


def _section(title: str, items: Iterable[Paragraph]) -> Iterator[Block]:
    if listed := [(0, paragraph) for paragraph in items]:
        yield from (Heading(2, title), Items(listed))


def _goals(details: WorkflowDetails, more: Callable[[Goal], str]) -> Iterator[Block]:
    tree = goals.outline(details.goals)
    yield Heading(2, "Goals")
    yield Items(
        [(n, Paragraph(f"{sentence(g.title)} {more(g)}".strip(), f"{g.status.capitalize()}:")) for n, g in tree]
    )


def _made(artifact: Artifact) -> Paragraph:
    where = f", at {artifact.path}" if artifact.path else ""
    return Paragraph(f"{artifact.name} ({artifact.type}{where}). {artifact.description or ''}".strip())


def _concise(details: WorkflowDetails) -> Iterator[Block]:
    yield _progress(details)
    yield from _goals(details, lambda goal: "")
    failed = (action for action in details.actions if action.status == "failed")
    yield from _section("Failed", (Paragraph(clipped(f"{a.title}: {outcome_of(a)}", _SHORT)) for a in failed))
    yield from _section(
        "Decisions", (Paragraph(clipped(t.content, _SHORT)) for t in details.thoughts if t.type == "decision")
    )
    yield from _section("Outputs", (Paragraph(artifact.name) for artifact in details.artifacts if artifact.is_output))


def _professional(details: WorkflowDetails) -> Iterator[Block]:
    yield from (Heading(2, "Summary"), _progress(details), Paragraph(details.workflow.description or ""))
    yield from _goals(details, lambda goal: sentence(goal.reason or goal.description or ""))
    if details.actions:
        yield Heading(2, "Actions")
    for action in details.actions:
        yield Heading(3, f"{action.number}. {action.title} ({_words(action.status)})")
        said = {"Why:": action.reasoning, "Tool:": action.tool, "Outcome:": outcome_of(action)}
        yield Items([(0, Paragraph(clipped(text, _LONG), lead)) for lead, text in said.items() if text])
    weighty = (
        thought for thought in details.thoughts if thought.type in ("decision", "conclusion", "insight", "reflection")
    )
    yield from _section("Decisions and findings", (Paragraph(t.content, f"{t.type.capitalize()}:") for t in weighty))
    yield from _section("Artifacts", (_made(artifact) for artifact in details.artifacts if not artifact.is_output))
    for output in (artifact for artifact in details.artifacts if artifact.is_output):
        yield from (Heading(2, f"Output: {output.name}"), _made(output))
        if output.content:
            yield Code(output.content)
    lasting = [m for m in details.memories if m.level in ("semantic", "procedural") and m.status == "active"]
    lessons = sorted((memory for memory in lasting if not memory.thought_id), key=lambda memory: -memory.importance)[
        :_LESSONS
    ]
    yield from _section("What was learned", (Paragraph(clipped(memory.content, _LONG)) for memory in lessons))


def _narrative(details: WorkflowDetails) -> Iterator[Block]:
    workflow = details.workflow
    aim = next((goal.title for goal in details.goals if not goal.parent_goal_id), workflow.title)
    began = f"The work began on {_time(workflow.created_at)}, with this goal: {sentence(aim)}"
    yield Paragraph(f"{began} {workflow.description or ''}".strip())
    steps: list[Goal | Action | Artifact | Thought] = [*details.goals, *details.actions, *details.artifacts]
    steps += [thought for thought in details.thoughts if thought.content != aim]
    for step in sorted(steps, key=lambda step: step.created_at):
        yield Paragraph(_told(step))
    if workflow.ended_at:
        end = "failed" if workflow.status == "failed" else f"was {workflow.status}"
        yield Paragraph(f"The work {end} on {_time(workflow.ended_at)}. {sentence(workflow.reason or '')}".strip())
    else:
        yield Paragraph(f"The work is still {workflow.status}.")


_ENDS = {
    "in_progress": "That is still under way.",
    "completed": "That worked.",
    "failed": "That failed.",
    "skipped": "That was skipped.",
    "unknown": "How that ended is not known.",
}


def _told(step: Goal | Action | Artifact | Thought) -> str:
    match step:
        case Goal():
            return f"It set itself a goal, now {step.status}: {sentence(step.title)}" if step.parent_goal_id else ""
        case Action():
            did = f"The agent called {step.tool}" if step.tool else "The agent took a step"
            did += "." if step.title == step.tool else f": {sentence(step.title)}"
            why = f" Its reason: {sentence(step.reasoning)}" if step.reasoning and step.reasoning != step.title else ""
            return f"{did}{why} {_ENDS[step.status]} {sentence(outcome_of(step))}".strip()
        case Artifact():
            return (
                f"It made {step.name}{', a final output' * step.is_output}. {sentence(step.description or '')}".strip()
            )
        case Thought():
            verbs = {"decision": "decided", "question": "asked", "hypothesis": "supposed", "conclusion": "concluded"}
            return (
                f"It {'thought again' if step.revises else verbs.get(step.type, 'thought')}: {sentence(step.content)}"
            )


def _technical(details: WorkflowDetails) -> Iterator[Block]:
    workflow, numbers = details.workflow, {action.id: action.number for action in details.actions}
    yield from (_progress(details), Paragraph(workflow.description or ""))
    yield Paragraph(
        f"{workflow.id}, version {workflow.version}. Tags: {', '.join(workflow.tags) or 'none'}.", "Workflow"
    )
    yield from _goals(details, lambda goal: f"Priority {goal.priority}, id {goal.id}.")
    if details.actions:
        yield Heading(2, "Actions")
    for action in details.actions:
        took = f" after {(action.ended_at - action.created_at).total_seconds():.3f} s" if action.ended_at else ""
        upstream = [str(numbers[d.depends_on_id]) for d in details.dependencies if d.action_id == action.id]
        said = {
            "Id:": action.id,
            "Status:": f"{_words(action.status)}{took}, started {action.created_at.isoformat()}",
            "Tool:": action.tool,
            "Within action:": str(numbers.get(action.parent_action_id or "", "")),
            "Depends on:": ", ".join(upstream),
            "Reasoning:": action.reasoning,
            "Summary:": action.summary,
            "Error:": action.error,
        }
        yield Heading(3, f"{action.number}. {action.title}")
        yield Items([(0, Paragraph(text, lead)) for lead, text in said.items() if text])
        for lead, value in (("Arguments", action.arguments), ("Result", action.result)):
            if value is not None:
                yield from (Paragraph("", lead), Code(orjson.dumps(value, option=orjson.OPT_INDENT_2).decode(), "json"))
    for artifact in details.artifacts:
        yield Heading(2, f"{'Output' if artifact.is_output else 'Artifact'}: {artifact.name}")
        yield Paragraph(_made(artifact).text, artifact.id)
        if artifact.content:
            yield Code(artifact.content)
    for chain in details.thought_chains:
        own = (thought for thought in details.thoughts if thought.chain_id == chain.id)
        yield from _section(
            f"Thoughts: {chain.title}", (Paragraph(thought.content, _place(thought)) for thought in own)
        )
    listed = (
        Paragraph(m.content, f"{m.id}, {m.level} {m.type}, importance {m.importance:g}:") for m in details.memories
    )
    yield from _section("Memories", listed)


def _place(thought: Thought) -> str:
    branch = f" on {thought.branch_id}" if thought.branch_id else ""
    return f"Thought {thought.number}{branch}{f', revising {thought.revises}' * bool(thought.revises)}, {thought.type}:"


def _plan(details: WorkflowDetails, steps: plans.Steps) -> Iterator[Block]:
    """A goal loop's, with the actions that served each step."""

    def told(step: PlanStep) -> Paragraph:
        numbers = [str(action.number) for action in details.actions if action.id in step.action_ids]
        served = f"Action{'s' * (len(numbers) > 1)} {', '.join(numbers)}." if numbers else ""
        parts = (sentence(step.title), served, sentence(step.outcome or ""))
        return Paragraph(" ".join(filter(None, parts)), f"{step.status.capitalize()}:")

    return _section("Plan", map(told, steps))


def _blocks(details: WorkflowDetails, steps: plans.Steps, style: Style) -> list[Block]:
    write = {"professional": _professional, "concise": _concise, "narrative": _narrative, "technical": _technical}[
        style
    ]
    blocks = [Heading(1, details.workflow.title), *(block for block in write(details) if block != Paragraph(""))]
    at = blocks.index(actions) if (actions := Heading(2, "Actions")) in blocks else len(blocks)
    return [*blocks[:at], *_plan(details, steps), *blocks[at:]]


def _report(format: Format, content: str) -> Report:
    return Report(format=format, media_type=_MEDIA_TYPES[format], content=content)


@REPORTS.route("GET /reports/workflows/{workflow_id}", example={"workflow_id": "…", "style": "concise"})
def get_workflow_report(
    call: Call, workflow_id: Key, *, format: Format = "markdown", style: Style = "professional"
) -> Report:
    """A workflow as Markdown, HTML, JSON or a Mermaid diagram, in one of four styles. It needs no language model."""
    with reading(call) as reader:
        whole, steps = workflow_details(reader, workflow_id, None), plans.steps_of(reader, workflow_id)
    match format:
        case "markdown":
            content = to_markdown(_blocks(whole, steps, style))
        case "html":
            content = to_html(whole.workflow.title, _blocks(whole, steps, style))
        case "json":
            content = whole.model_dump_json(
                indent=1, include={"workflow", "goals", "counts"} if style == "concise" else None
            )
        case "mermaid":
            brief, with_thoughts = style == "concise", style in ("narrative", "technical")
            content = workflow_diagram(whole, brief=brief, thoughts=with_thoughts)
    return _report(format, content)


@REPORTS.route("GET /reports/thought-chains/{chain_id}", example={"chain_id": "…"})
def get_thought_chain_diagram(call: Call, chain_id: Key) -> Report:
    """A thought chain as a Mermaid diagram, with its branches and revisions."""
    return _report("mermaid", chain_diagram(get_thought_chain(call, chain_id).thoughts))


@REPORTS.route("GET /reports/memory-network", example={"memory_id": "…", "depth": 2})
def get_memory_network(
    call: Call,
    *,
    memory_id: Key | None = None,
    depth: Annotated[int, Field(ge=0, le=20, description="How many links away from `memory_id`")] = 2,
    workflow_id: Key | None = None,
    format: Literal["mermaid", "json"] = "mermaid",
    limit: Annotated[int, Field(ge=1, le=500, description="The most memories to show")] = 200,
) -> Report:
    """The memories and their links as a Mermaid diagram: all, a workflow's, or those around one memory."""
    if memory_id and workflow_id:
        raise InvalidInput("give a memory_id or a workflow_id, not both")
    link_waiting(call.system, call.space, _LINKED_FIRST, memory_id)
    with reading(call) as reader:
        check_workflow(reader, workflow_id)
        found = (
            network_around(reader, memory_id, depth, limit) if memory_id else whole_network(reader, workflow_id, limit)
        )
    return _report(format, found.model_dump_json(indent=1) if format == "json" else network_diagram(found, memory_id))
