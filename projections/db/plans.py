"""Lets Postgres reuse its plans for routine work, whose small statements take longer to plan than to run."""

import time
from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

# A plan that was made for a small table must not outlast its growth, by this process's events or by another's.
_PLAN_EVENTS, _PLAN_SECONDS = 1000, 10
_MOST_KEYS = 100  # a reused plan expects about ten in an array
_STATEMENTS = 300
# Postgres expects few rows in a space. At its usual cost of a page, it would fetch and sort them all for a LIMIT.
_ROUTINE = "SET plan_cache_mode = force_generic_plan; SET random_page_cost = 1"
_USUAL = "SET plan_cache_mode = auto; RESET random_page_cost"


class PlanningConnection(psycopg.Connection[tuple[Any, ...]]):
    """A reused plan cannot see the parameters, so routine work must find its rows by key, whatever their values."""

    _reusing: bool | None = False  # None: a rollback may have undone the setting
    _good_until = 0, 0.0

    def reuse_plans(self, wanted: bool, logged: int = 0) -> None:
        """Until the next call, or the first statement that has many keys. `logged` counts this process's events."""
        statements = []
        if wanted is not self._reusing:
            statements.append(_ROUTINE if wanted else _USUAL)
        if wanted and (logged > self._good_until[0] or time.monotonic() > self._good_until[1]):
            statements.append("DISCARD PLANS")
            self._good_until = logged + _PLAN_EVENTS, time.monotonic() + _PLAN_SECONDS
        self.prepare_threshold, self.prepared_max = 1 if wanted else None, _STATEMENTS
        if statements:
            self._reusing = None
            super().execute(";".join(statements), prepare=False)
            if self.pgconn.transaction_status == TransactionStatus.IDLE:
                self._reusing = wanted

    def execute(self, query: Any, params: Any = None, **options: Any) -> psycopg.Cursor[tuple[Any, ...]]:
        if self._reusing and params:
            values = params.values() if isinstance(params, Mapping) else params
            if any(type(value) is list and len(value) > _MOST_KEYS for value in values):
                self.reuse_plans(False)
        return super().execute(query, params, **options)
