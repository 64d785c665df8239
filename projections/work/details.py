"""Reads a record together with what belongs to it."""

from collections.abc import Sequence

from retold.agents.work import actions, attention, goals
from retold.agents.work.unit_of_work import R
from retold.projections.work.records import Reader
from retold.schemas.work.actions import Action, Artifact, Dependency
from retold.schemas.work.attention import WorkingSet
from retold.schemas.work.details import (
    ActionDetails,
    ChainDetails,
    Dependencies,
    GoalDetails,
    Neighbour,
    WorkflowDetails,
    WorkingMemory,
)
from retold.schemas.work.memories import Memory
from retold.schemas.work.thoughts import Thought, ThoughtChain
from retold.schemas.work.workflows import Goal, Workflow


def of_workflow(reader: Reader, workflow_id: str, limit: int | None) -> WorkflowDetails:
    workflow, own = reader.get(Workflow, workflow_id), {"workflow_id": workflow_id}
    tree, chains = reader.find(Goal, own), reader.find(ThoughtChain, own)
    counts = {"goals": len(tree)}

    def latest(kind: type[R], field: str, values: list[str]) -> list[R]:
        found = reader.find(kind, {field: values}, "-created_at", limit)
        counts[kind.TABLE] = reader.count(kind, (f"{field} = ANY (%s)", values)) if len(found) == limit else len(found)
        return found[::-1]

    done = latest(Action, "workflow_id", [workflow_id])
    return WorkflowDetails(
        workflow=workflow,
        goals=[goal for _, goal in goals.outline(tree)],
        actions=done,
        dependencies=reader.find(Dependency, {"action_id": [each.id for each in done]}),
        artifacts=latest(Artifact, "workflow_id", [workflow_id]),
        thought_chains=chains,
        thoughts=latest(Thought, "chain_id", [each.id for each in chains]),
        memories=latest(Memory, "workflow_id", [workflow_id]),
        sub_workflows=reader.find(Workflow, {"parent_workflow_id": workflow_id}),
        counts=counts,
    )


def of_goal(reader: Reader, goal_id: str) -> GoalDetails:
    goal = reader.get(Goal, goal_id)
    tree = reader.find(Goal, {"workflow_id": goal.workflow_id})
    return GoalDetails(
        goal=goal,
        stack=goals.stack(tree, goal_id),
        sub_goals=goals.children_of(tree)[goal_id],
        actions=reader.find(Action, {"workflow_id": goal.workflow_id, "goal_id": goal_id}),
    )


def of_chain(reader: Reader, chain_id: str) -> ChainDetails:
    chain = reader.get(ThoughtChain, chain_id)
    return ChainDetails(chain=chain, thoughts=reader.find(Thought, {"chain_id": chain_id}, "position"))


def of_action(reader: Reader, action_id: str) -> ActionDetails:
    action, own = reader.get(Action, action_id), {"action_id": action_id}
    within = {"workflow_id": action.workflow_id}
    return ActionDetails(
        action=action,
        sub_actions=reader.find(Action, within | {"parent_action_id": action_id}),
        depends_on=reader.find(Dependency, own),
        needed_by=reader.find(Dependency, {"depends_on_id": action_id}),
        artifacts=reader.find(Artifact, within | own),
        thoughts=reader.find(Thought, own),
        memories=reader.find(Memory, own),
    )


def of_context(reader: Reader, context_id: str) -> WorkingMemory:
    """A workflow has one from the start."""
    found = reader.find(WorkingSet, {"context_id": context_id})
    if not found and not reader.get_or_none(Workflow, context_id):
        raise attention.unknown(context_id)
    working = found[0] if found else WorkingSet(stream_id="", working_set_id="", context_id=context_id)
    return attention.shown(working, reader.several(Memory, working.memory_ids), reader.now())


def dependencies_of(reader: Reader, action_id: str, ways: Sequence[actions.Way], depth: int | None) -> Dependencies:
    known = reader.find(Dependency, {"workflow_id": reader.get(Action, action_id).workflow_id})

    def lying(way: actions.Way) -> list[Neighbour]:
        found = actions.reached(known, action_id, way) if way in ways else {}
        near = reader.several(
            Action, [each for each, (distance, _) in found.items() if distance <= (depth or distance)]
        )
        return [Neighbour(action=each, distance=found[each.id][0], type=found[each.id][1].type) for each in near]

    return Dependencies(upstream=lying("upstream"), downstream=lying("downstream"))
