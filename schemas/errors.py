"""The errors that Retold explains in one line."""


class RetoldError(Exception):
    """Says what was wrong, where, and what to do."""


class InvalidInput(RetoldError):
    """The input breaks the contract or the ontology. Sending it again won't help."""


class NotFound(RetoldError):
    """No such entity, fact, review or run."""


class Ambiguous(RetoldError):
    """A name fits several entities. The message lists them."""


class Misconfigured(RetoldError):
    """A setting is missing or wrong: only the operator can mend it."""


class Unavailable(RetoldError):
    """A passing failure of the broker, the database or a model. The work waits and is tried again."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
