"""The operations on an agent's own work."""

from retold.catalogue.work import (
    goals,
    thoughts,
    workflows,
)


class WorkOperations:
    create_workflow = workflows.create_workflow
    change_workflow_status = workflows.change_workflow_status
    update_workflow = workflows.update_workflow
    list_workflows = workflows.list_workflows
    get_workflow = workflows.get_workflow
    delete_workflow = workflows.delete_workflow

    create_goal = goals.create_goal
    change_goal_status = goals.change_goal_status
    update_goal = goals.update_goal
    list_goals = goals.list_goals
    get_goal = goals.get_goal
    get_goal_stack = goals.get_goal_stack

    create_thought_chain = thoughts.create_thought_chain
    update_thought_chain = thoughts.update_thought_chain
    list_thought_chains = thoughts.list_thought_chains
    get_thought_chain = thoughts.get_thought_chain
    record_thought = thoughts.record_thought
    list_thoughts = thoughts.list_thoughts
    get_thought = thoughts.get_thought
