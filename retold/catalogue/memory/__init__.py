"""The operations on what people said, and the facts that it gave."""


class MemoryOperations:
    pass
