"""Draws workflows, thought chains and memories as flowcharts that Mermaid accepts, whatever their labels and size."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

from retold.agents.work.wording import clipped
from retold.schemas.work.details import Network, WorkflowDetails
from retold.schemas.work.thoughts import Thought

Shape = Literal["box", "round", "stadium", "hexagon", "cylinder"]
Tone = Literal["plain", "done", "failed", "open", "marked"]

_BRACKETS = {"box": "[]", "round": "()", "stadium": "([])", "hexagon": "{{}}", "cylinder": "[()]"}
_TONES = {
    "done": "fill:#dcf2e0,stroke:#2e7d43,color:#111",
    "failed": "fill:#fbe0de,stroke:#b3362b,color:#111",
    "open": "fill:#e0ebfb,stroke:#2f62b0,color:#111",
    "marked": "fill:#fdf1cf,stroke:#a87b0b,color:#111,stroke-width:2px",
}
# Mermaid refuses more than 500 edges or 50,000 characters, unless its host allows more.
_MOST_EDGES, _MOST_CHARACTERS = 500, 49_000
_LABEL = 80
# Its lexer takes "direction TB" for a statement even within quotes, and its Markdown takes "a.b" for a link.
_UNSAFE = re.compile(r"[^\w ,.?!'/+=-]|_|\.(?=[^\s\d])|(?<=direction) ")

_STATUS_TONES: dict[str, Tone] = {
    "completed": "done",
    "failed": "failed",
    "unknown": "failed",
    "active": "open",
    "in_progress": "open",
}
_LEVELS: dict[str, Shape] = {"working": "round", "episodic": "box", "semantic": "stadium", "procedural": "hexagon"}


def escaped(text: str) -> str:
    """All that could mean something to Mermaid, to HTML or to Markdown becomes a character code."""
    shown = "".join(char for char in text if unicodedata.category(char) not in ("Cc", "Cs"))
    return _UNSAFE.sub(lambda found: f"#{ord(found[0])};", shown)


class Flowchart:
    """Add the most needed nodes first: those that don't fit are counted in a last one."""

    def __init__(self, direction: Literal["TD", "LR"] = "TD", left_out: int = 0) -> None:
        self._direction, self._left_out = direction, left_out
        self._nodes: dict[str, tuple[str, Tone]] = {}
        self._edges: list[tuple[str, str, str]] = []

    def node(self, key: str, heading: str, text: str, shape: Shape = "box", tone: Tone = "plain") -> None:
        brackets, label = _BRACKETS[shape], f"{escaped(heading)}<br/>{escaped(clipped(text, _LABEL))}"
        self._nodes[key] = f'{brackets[: len(brackets) // 2]}"{label}"{brackets[len(brackets) // 2 :]}', tone

    def edge(self, start: str | None, end: str | None, label: str = "", *, dotted: bool = False) -> None:
        """It is drawn only if both its nodes are."""
        if start and end:
            text = f'|"{escaped(clipped(label, _LABEL))}"|' if label.strip() else ""
            self._edges.append((start, end, ("-.->" if dotted else "-->") + text))

    def text(self) -> str:
        count = min(len(self._nodes), _MOST_EDGES)
        while True:
            names = {key: f"n{n}" for n, key in enumerate(list(self._nodes)[:count], 1)}
            edges = [f"{names[a]} {arrow} {names[b]}" for a, b, arrow in self._edges if a in names and b in names]
            lines = [f"{name}{self._nodes[key][0]}" for key, name in names.items()] + edges
            if more := self._left_out + len(self._nodes) - count:
                lines.append(f'more["and {more} more, not shown"]')
            for tone, style in _TONES.items():
                if toned := [name for key, name in names.items() if self._nodes[key][1] == tone]:
                    lines += [f"classDef {tone} {style}", f"class {','.join(toned)} {tone}"]
            text = "\n    ".join([f"flowchart {self._direction}", *(lines or ['none["nothing yet"]'])]) + "\n"
            if len(edges) <= _MOST_EDGES and len(text) <= _MOST_CHARACTERS:
                return text
            count -= count // 20 + 1


def workflow_diagram(details: WorkflowDetails, *, brief: bool = False, thoughts: bool = False) -> str:
    """`brief` leaves out the actions, and the artifacts that are no output."""
    chart, workflow = Flowchart(), details.workflow
    chart.node(
        workflow.id,
        f"Workflow, {workflow.status}",
        workflow.title,
        "stadium",
        _STATUS_TONES.get(workflow.status, "plain"),
    )
    for goal in details.goals:
        chart.node(goal.id, f"Goal, {goal.status}", goal.title, "hexagon", _STATUS_TONES.get(goal.status, "plain"))
        chart.edge(goal.parent_goal_id or workflow.id, goal.id)
    actions = [] if brief else details.actions
    known = {record.id for record in (*details.goals, *actions)}

    def first_known(*record_ids: str | None) -> str:
        return next((record_id for record_id in record_ids if record_id and record_id in known), workflow.id)

    for action in actions:
        heading = f"Action {action.number}, {action.status.replace('_', ' ')}"
        chart.node(action.id, heading, action.title, "box", _STATUS_TONES.get(action.status, "plain"))
        chart.edge(first_known(action.parent_action_id, action.goal_id, workflow.root_goal_id), action.id)
    for dependency in details.dependencies:
        chart.edge(
            dependency.depends_on_id,
            dependency.action_id,
            "needed by" if dependency.type == "requires" else "informs",
            dotted=True,
        )
    for artifact in (artifact for artifact in details.artifacts if artifact.is_output or not brief):
        heading = f"{'Output' if artifact.is_output else 'Artifact'}, {artifact.type}"
        chart.node(artifact.id, heading, artifact.name, "cylinder", "marked" if artifact.is_output else "plain")
        chart.edge(first_known(artifact.action_id), artifact.id, "made")
    if thoughts:
        _draw(chart, details.thoughts)
        for thought in details.thoughts:
            chart.edge(None if thought.previous_id else workflow.id, thought.id, dotted=True)
            for related in (thought.action_id, thought.artifact_id):
                chart.edge(thought.id, related, "about", dotted=True)
    return chart.text()


def chain_diagram(thoughts: Sequence[Thought]) -> str:
    chart = Flowchart()
    _draw(chart, thoughts)
    return chart.text()


def _draw(chart: Flowchart, thoughts: Sequence[Thought]) -> None:
    branches = {thought.id: thought.branch_id for thought in thoughts}
    for thought in thoughts:
        tone: Tone = (
            "marked" if thought.type in ("decision", "conclusion") else "open" if thought.type == "goal" else "plain"
        )
        chart.node(thought.id, f"Thought {thought.number}, {thought.type}", thought.content, "round", tone)
        forks = thought.branch_id != branches.get(thought.previous_id or "")
        chart.edge(
            thought.previous_id, thought.id, f"branch {thought.branch_id}" if forks and thought.branch_id else ""
        )
        chart.edge(thought.id, thought.revises_id, "revises", dotted=True)


def network_diagram(network: Network, centre_id: str | None) -> str:
    chart = Flowchart("LR", network.left_out)
    for memory in network.memories:
        tone: Tone = "marked" if memory.id == centre_id else "plain"
        chart.node(memory.id, f"{memory.level.capitalize()} {memory.type}", memory.content, _LEVELS[memory.level], tone)
    for link in network.links:
        weight = f" {link.weight:.2f}" if link.weight < 1 else ""
        chart.edge(link.source_id, link.target_id, link.type.replace("_", " ") + weight, dotted=link.automatic)
    return chart.text()
