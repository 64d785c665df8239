"""The operations on the chat and the goal loop."""

from retold.catalogue.agents import chatting, goal_loop


class AgentOperations:
    chat = chatting.chat
    get_chat_options = chatting.get_chat_options

    run_agent = goal_loop.run_agent
    resume_agent = goal_loop.resume_agent
    guide_agent = goal_loop.guide_agent
    get_agent_status = goal_loop.get_agent_status
    list_agents = goal_loop.list_agents
