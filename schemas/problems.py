"""The form in which an error travels over HTTP, and comes back as the same error."""

import re

from retold.schemas import errors
from retold.schemas.base import Frozen

_STATUS: dict[type[errors.RetoldError], int] = {
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Ambiguous: 409,
    errors.Conflict: 409,
    errors.StaleVersion: 409,
    errors.IllegalChange: 409,
    errors.Misconfigured: 409,  # the server is sound, and a retry will not help until its operator acts
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.RateLimited: 429,
    errors.Unavailable: 503,
    errors.RetoldError: 409,
}


class Problem(Frozen):
    """`type` names the kind of error, such as `urn:retold:not-found`. `detail` gives the cause, and what to do."""

    type: str
    title: str
    status: int
    detail: str


def _words(kind: type[errors.RetoldError]) -> list[str]:
    return re.findall("[A-Z][a-z]*", kind.__name__)


def _type(kind: type[errors.RetoldError]) -> str:
    return "urn:retold:" + "-".join(_words(kind)).lower()


def problem_of(error: errors.RetoldError) -> Problem:
    kind = next(base for base in type(error).__mro__ if base in _STATUS)
    detail = str(error).encode(errors="replace").decode()
    return Problem(type=_type(kind), title=" ".join(_words(kind)).capitalize(), status=_STATUS[kind], detail=detail)


def error_of(problem: Problem) -> errors.RetoldError:
    return next((kind for kind in _STATUS if _type(kind) == problem.type), errors.RetoldError)(problem.detail)
