"""The operations on an agent's own work."""

from retold.features.work import (
    actions,
    artifacts,
    attention,
    consolidation,
    context_package,
    memories,
    reports,
    search,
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

    create_goal = workflows.create_goal
    change_goal_status = workflows.change_goal_status
    update_goal = workflows.update_goal
    list_goals = workflows.list_goals
    get_goal = workflows.get_goal
    get_goal_stack = workflows.get_goal_stack

    start_action = actions.start_action
    complete_action = actions.complete_action
    add_action_dependency = actions.add_action_dependency
    get_action_dependencies = actions.get_action_dependencies
    list_actions = actions.list_actions
    get_action = actions.get_action

    record_artifact = artifacts.record_artifact
    list_artifacts = artifacts.list_artifacts
    get_artifact = artifacts.get_artifact

    create_thought_chain = thoughts.create_thought_chain
    update_thought_chain = thoughts.update_thought_chain
    list_thought_chains = thoughts.list_thought_chains
    get_thought_chain = thoughts.get_thought_chain
    record_thought = thoughts.record_thought
    list_thoughts = thoughts.list_thoughts
    get_thought = thoughts.get_thought

    store_memory = memories.store_memory
    get_memory = memories.get_memory
    update_memory = memories.update_memory
    delete_memory = memories.delete_memory

    query_memories = search.query_memories
    search_memories = search.search_memories

    link_memories = memories.link_memories
    get_linked_memories = memories.get_linked_memories
    remove_link = memories.remove_link

    get_working_memory = attention.get_working_memory
    add_to_working_memory = attention.add_to_working_memory
    remove_from_working_memory = attention.remove_from_working_memory
    focus_memory = attention.focus_memory
    auto_focus = attention.auto_focus
    optimize_working_memory = attention.optimize_working_memory
    save_cognitive_state = attention.save_cognitive_state
    load_cognitive_state = attention.load_cognitive_state
    list_cognitive_states = attention.list_cognitive_states

    get_context_package = context_package.get_context_package

    consolidate_memories = consolidation.consolidate_memories
    reflect = consolidation.reflect
    summarize_text = consolidation.summarize_text
    promote_memories = consolidation.promote_memories
    expire_memories = consolidation.expire_memories
    get_memory_statistics = consolidation.get_memory_statistics

    get_workflow_report = reports.get_workflow_report
    get_thought_chain_diagram = reports.get_thought_chain_diagram
    get_memory_network = reports.get_memory_network
