"""The operations on the chat and the goal loop."""


class AgentOperations:
    pass
