"""Keeps spending within a command's limit and the day's, by asking before each window."""

from dataclasses import dataclass, field

from retold.agents.models.prices import Prices
from retold.projections.db.database import Connection
from retold.projections.queues.batches import spent_today
from retold.schemas.errors import RetoldError


class OverBudget(RetoldError):
    """The work waits, and goes on when the command is run again or the day turns."""


@dataclass
class Budget:
    prices: Prices = field(default_factory=Prices)
    limit: float | None = None
    daily: float | None = None
    spent: float = 0
    _estimated: float = 0  # what was expected of the windows that `spent` paid for

    @property
    def binds(self) -> bool:
        return self.limit is not None or self.daily is not None

    def pay(self, cost: float, estimate: float) -> None:
        self.spent += cost
        self._estimated += estimate

    def check(self, connection: Connection, estimates: float) -> None:
        """Raises if windows with these estimates, those under way included, would pass a limit."""
        # Estimates are raised by as much as they have fallen short so far.
        expected = estimates * max(1, self.spent / self._estimated if self._estimated else 1)
        if self.limit is not None and self.spent + expected > self.limit:
            raise OverBudget(f"the next window would pass --max-cost ${self.limit:g} (${self.spent:.4f} spent)")
        if self.daily is not None and spent_today(connection) + expected > self.daily:
            # With no figure: it is the spend of all spaces, and the caller may have a key for one.
            raise OverBudget("the next call to the model would pass RETOLD_DAILY_BUDGET")
