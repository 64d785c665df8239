"""Fits Python to work that is done in batches, on threads that take turns between Postgres and computing."""

import gc
import sys

from retold.cores import Cores

_YOUNG_OBJECTS = 50_000
_TURN = 0.001  # seconds


def tune_interpreter() -> None:
    """It holds for the whole process, and leaves alone what a program has already set further."""
    # A batch keeps tens of thousands of objects alive, and by default walking them again takes a fifth of the time.
    young, *older = gc.get_threshold()
    if 0 < young < _YOUNG_OBJECTS:
        gc.set_threshold(_YOUNG_OBJECTS, *older)
    # A thread that is back from a query waits this long, several times a query, for one that computes.
    sys.setswitchinterval(min(_TURN, sys.getswitchinterval()))
    Cores.allow_children()
