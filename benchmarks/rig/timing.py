"""Times a call many times."""

import time
from collections.abc import Callable

import numpy as np

_WARM_UP = 20


def percentile(
    call: Callable[[], object], times: int, percent: int, before: Callable[[], object] = lambda: None
) -> float:
    """In milliseconds, after some calls that warm it up. `before` runs before each, and is not timed."""
    taken = []
    for _ in range(_WARM_UP + times):
        before()
        began = time.perf_counter()
        call()
        taken.append(1000 * (time.perf_counter() - began))
    return float(np.percentile(taken[_WARM_UP:], percent))
