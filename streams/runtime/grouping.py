"""Lets callers who come at the same time share one piece of work, as in a group commit."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Generic, TypeVar

from retold.schemas.errors import Unavailable

Input = TypeVar("Input")
Output = TypeVar("Output")


@dataclass
class _Group(Generic[Input, Output]):
    inputs: list[Input] = field(default_factory=list)
    outputs: Sequence[Output] | None = None
    error: Exception | None = None
    running: Lock = field(default_factory=Lock)
    begun: bool = False


class Groups(Generic[Input, Output]):
    """A caller who finds nobody at work waits for nobody. Others join the next group, which begins after they came."""

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, Lock()
        self._last: dict[Hashable, _Group[Input, Output]] = {}

    def run(
        self, key: Hashable, inputs: Sequence[Input], work: Callable[[Sequence[Input]], Sequence[Output]]
    ) -> Sequence[Output]:
        """The first caller of a group does the `work` for all, which gives an output for each input."""
        with self._lock:
            before = group = self._last.get(key)
            if group is None or group.begun or len(group.inputs) + len(inputs) > self._most:
                group = self._last[key] = _Group()
                group.running.acquire()
            start = len(group.inputs)
            group.inputs += inputs
        if group is not before:
            self._lead(key, group, before, work)
        with group.running:
            if group.outputs is None:
                raise group.error or Unavailable("the caller who was storing this was interrupted; send it again")
            return group.outputs[start : start + len(inputs)]

    def _lead(
        self,
        key: Hashable,
        group: _Group[Input, Output],
        before: _Group[Input, Output] | None,
        work: Callable[[Sequence[Input]], Sequence[Output]],
    ) -> None:
        try:
            with before.running if before else Lock(), self._lock:
                group.begun = True
            group.outputs = work(group.inputs)
        except Exception as error:
            group.error = error
        finally:
            with self._lock:
                if self._last.get(key) is group:
                    del self._last[key]
            group.running.release()
