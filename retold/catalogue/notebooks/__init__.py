"""The operations on notebooks."""


class NotebookOperations:
    pass
