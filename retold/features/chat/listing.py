"""The operations on the chat and the goal loop."""

from retold.features.chat import earlier, operations
from retold.features.goal_loop import operations as goal_loop


class AgentOperations:
    chat = operations.chat
    get_chat_options = operations.get_chat_options
    list_assistant_chats = earlier.list_assistant_chats
    list_chat_messages = earlier.list_chat_messages

    run_agent = goal_loop.run_agent
    resume_agent = goal_loop.resume_agent
    guide_agent = goal_loop.guide_agent
    get_agent_status = goal_loop.get_agent_status
    list_agents = goal_loop.list_agents
