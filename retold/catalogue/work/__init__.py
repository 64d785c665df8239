"""The operations on an agent's own work."""


class WorkOperations:
    pass
