"""Whether a worker's stages move. The answers come from memory, so a probe gets one even when Postgres hangs."""

import time
from collections.abc import Callable, Hashable


class Health:
    def __init__(self, limit: float) -> None:
        self.limit = limit  # seconds without progress after which a part is stuck
        self.running = False
        self._waits: list[tuple[str, Callable[[], float]]] = []
        self._outages: list[Callable[[], list[str]]] = []

    def watch(self, part: str, waited: Callable[[], float]) -> None:
        """`waited` gives the seconds for which the part has had work and made no progress."""
        self._waits.append((part, waited))

    def watch_outages(self, failing: Callable[[], list[str]]) -> None:
        self._outages.append(failing)

    def waits(self) -> dict[str, float]:
        """The longest of each part."""
        longest: dict[str, float] = {}
        for part, waited in self._waits:
            longest[part] = max(waited(), longest.get(part, 0))
        return longest

    def stuck(self) -> str | None:
        """Like `unready`, it names parts alone: a probe needs no key."""
        parts = [part for part, seconds in self.waits().items() if seconds > self.limit]
        return f"no progress in {self.limit:g} s: {', '.join(parts)}" if parts else None

    def unready(self) -> str | None:
        if not self.running:
            return "the stages are not running yet"
        parts = [part for failing in self._outages for part in failing()]
        return self.stuck() or (f"waiting out a failure that the log names: {', '.join(parts)}" if parts else None)


class Progress:
    """Looks at some work from outside. `position` says where it stands, and is empty while none is left."""

    def __init__(self, position: Callable[[], Hashable]) -> None:
        self._position = position
        self._last: Hashable = None
        self._moved_at = time.monotonic()

    def look(self) -> bool:
        position = self._position()
        if not position or position != self._last:
            self._last, self._moved_at = position, time.monotonic()
        return False

    def waited(self) -> float:
        """It also grows while looking fails."""
        return time.monotonic() - self._moved_at
