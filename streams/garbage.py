"""Makes Python's cycle collector fit work in batches."""

import gc

_YOUNG_OBJECTS = 50_000


def collect_less_often() -> None:
    """A batch keeps tens of thousands of objects alive and none in a cycle, and each pass would walk them again.

    By default the passes take a fifth of the time. A program that has set the threshold to 0 or high keeps it.
    """
    young, *older = gc.get_threshold()
    if 0 < young < _YOUNG_OBJECTS:
        gc.set_threshold(_YOUNG_OBJECTS, *older)
