"""Reads a record together with what belongs to it."""

from retold.agents.work import goals
from retold.agents.work.desk import R
from retold.projections.work.records import Reader
from retold.schemas.work.actions import Action, Artifact, Dependency
from retold.schemas.work.details import ActionDetails, ChainDetails, GoalDetails, WorkflowDetails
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

    actions = latest(Action, "workflow_id", [workflow_id])
    return WorkflowDetails(
        workflow=workflow,
        goals=[goal for _, goal in goals.outline(tree)],
        actions=actions,
        dependencies=reader.find(Dependency, {"action_id": [each.id for each in actions]}),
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
