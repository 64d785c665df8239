"""The operations on thinking sessions."""


class ThinkingOperations:
    pass
