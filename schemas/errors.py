"""The errors that Retold explains in one line."""


class RetoldError(Exception):
    """Says what was wrong, where, and what to do."""


class InvalidInput(RetoldError):
    """The input breaks the contract or the ontology. Sending it again won't help."""


class NotFound(RetoldError):
    """No such entity, fact, review or run."""


class Ambiguous(RetoldError):
    """A name fits several entities. The message lists them."""


class Conflict(RetoldError):
    """The command does not fit how things stand. Nothing was written."""


class StaleVersion(Conflict):
    """Someone else has changed it since the version that the caller expected."""


class IllegalChange(Conflict):
    """Its status, or a dependency, does not allow that change."""


class Unauthorized(RetoldError):
    """The key is missing, unknown or revoked."""


class Forbidden(RetoldError):
    """The key, or the operator's settings, do not allow this."""


class TooLarge(InvalidInput):
    """The request is over a stated limit. Send it in parts."""


class Misconfigured(RetoldError):
    """A setting is missing or wrong: only the operator can mend it."""


class Unavailable(RetoldError):
    """A passing failure of the broker, the database or a model. The work waits and is tried again."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimited(Unavailable):
    """The caller is over its rate. It may try again after `retry_after` seconds."""
