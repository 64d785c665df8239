"""Finds the one input that a batch fails on, so that the others go through."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

import psycopg

from retold.schemas.errors import InvalidInput, RetoldError

log = logging.getLogger(__name__)

Input = TypeVar("Input")

_REFUSED_DATA = (psycopg.DataError, psycopg.IntegrityError, psycopg.errors.CardinalityViolation)
_OVER_A_LIMIT = "54"  # the class of SQLSTATE for a value that is too large or too deep


def is_data_error(error: Exception) -> bool:
    """Whether the input may be to blame, as opposed to an outage, a setting or a missing right."""
    if isinstance(error, psycopg.Error):
        return isinstance(error, _REFUSED_DATA) or (error.sqlstate or "").startswith(_OVER_A_LIMIT)
    return isinstance(error, InvalidInput) or not isinstance(error, RetoldError | OSError | MemoryError)


def reason_for(error: Exception, stage: str) -> str:
    """Other errors' messages may quote people's text, so only their type is given."""
    if isinstance(error, InvalidInput):
        return str(error)
    if isinstance(error, psycopg.Error):
        return f"Postgres refused it with {type(error).__name__}"
    log.error("%s failed on an event", stage.capitalize(), exc_info=error)
    return f"{stage} failed with {type(error).__name__}"


def isolate(
    inputs: Sequence[Input], attempt: Callable[[Sequence[Input]], object], give_up: Callable[[Input, Exception], object]
) -> None:
    """Attempts them all, and after a data error each half, in order. An attempt that fails must leave no effect.

    An input is given up only once it has failed twice by itself, so a passing error blames none.
    """
    for tries_left in (1, 0):
        try:
            attempt(inputs)
        except Exception as error:
            if not (inputs and is_data_error(error)):
                raise
            if len(inputs) > 1:
                break
            if not tries_left:
                give_up(inputs[0], error)
        else:
            return
    if middle := len(inputs) // 2:
        isolate(inputs[:middle], attempt, give_up)
        isolate(inputs[middle:], attempt, give_up)
