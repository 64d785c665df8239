"""Draws a workflow, a thought chain and the memory network."""

from collections.abc import Sequence

from retold.features.work.rendering.mermaid import Flowchart, Shape, Tone
from retold.schemas.work.details import Network, WorkflowDetails
from retold.schemas.work.thoughts import Thought

_TONES: dict[str, Tone] = {
    "completed": "done",
    "failed": "failed",
    "unknown": "failed",
    "active": "open",
    "in_progress": "open",
}
_LEVELS: dict[str, Shape] = {"working": "round", "episodic": "box", "semantic": "stadium", "procedural": "hexagon"}


def of_workflow(details: WorkflowDetails, *, brief: bool = False, thoughts: bool = False) -> str:
    """`brief` leaves out the actions, and the artifacts that are no output."""
    chart, workflow = Flowchart(), details.workflow
    chart.node(
        workflow.id, f"Workflow, {workflow.status}", workflow.title, "stadium", _TONES.get(workflow.status, "plain")
    )
    for goal in details.goals:
        chart.node(goal.id, f"Goal, {goal.status}", goal.title, "hexagon", _TONES.get(goal.status, "plain"))
        chart.edge(goal.parent_goal_id or workflow.id, goal.id)
    actions = [] if brief else details.actions
    known = {each.id for each in (*details.goals, *actions)}

    def first_known(*record_ids: str | None) -> str:
        return next((each for each in record_ids if each and each in known), workflow.id)

    for action in actions:
        heading = f"Action {action.number}, {action.status.replace('_', ' ')}"
        chart.node(action.id, heading, action.title, "box", _TONES.get(action.status, "plain"))
        chart.edge(first_known(action.parent_action_id, action.goal_id, workflow.root_goal_id), action.id)
    for each in details.dependencies:
        chart.edge(
            each.depends_on_id, each.action_id, "needed by" if each.type == "requires" else "informs", dotted=True
        )
    for artifact in (each for each in details.artifacts if each.is_output or not brief):
        heading = f"{'Output' if artifact.is_output else 'Artifact'}, {artifact.type}"
        chart.node(artifact.id, heading, artifact.name, "cylinder", "marked" if artifact.is_output else "plain")
        chart.edge(first_known(artifact.action_id), artifact.id, "made")
    if thoughts:
        _draw(chart, details.thoughts)
        for thought in details.thoughts:
            chart.edge(None if thought.previous_id else workflow.id, thought.id, dotted=True)
            for tied in (thought.action_id, thought.artifact_id):
                chart.edge(thought.id, tied, "about", dotted=True)
    return chart.text()


def of_chain(thoughts: Sequence[Thought]) -> str:
    chart = Flowchart()
    _draw(chart, thoughts)
    return chart.text()


def _draw(chart: Flowchart, thoughts: Sequence[Thought]) -> None:
    branches = {each.id: each.branch_id for each in thoughts}
    for each in thoughts:
        tone: Tone = "marked" if each.type in ("decision", "conclusion") else "open" if each.type == "goal" else "plain"
        chart.node(each.id, f"Thought {each.number}, {each.type}", each.content, "round", tone)
        forks = each.branch_id != branches.get(each.previous_id or "")
        chart.edge(each.previous_id, each.id, f"branch {each.branch_id}" if forks and each.branch_id else "")
        chart.edge(each.id, each.revises_id, "revises", dotted=True)


def of_network(network: Network, centre_id: str | None) -> str:
    chart = Flowchart("LR", network.left_out)
    for each in network.memories:
        tone: Tone = "marked" if each.id == centre_id else "plain"
        chart.node(each.id, f"{each.level.capitalize()} {each.type}", each.content, _LEVELS[each.level], tone)
    for link in network.links:
        weight = f" {link.weight:.2f}" if link.weight < 1 else ""
        chart.edge(link.source_id, link.target_id, link.type.replace("_", " ") + weight, dotted=link.automatic)
    return chart.text()
