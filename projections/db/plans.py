"""Lets Postgres reuse its plans for routine work, whose small statements take longer to plan than to run."""

import time
from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

_PLAN_SECONDS = 10  # a plan that was made for a small table must not outlast its growth
_MOST_KEYS = 100  # a reused plan expects about ten in an array
_STATEMENTS = 300


class PlanningConnection(psycopg.Connection[tuple[Any, ...]]):
    """A reused plan cannot see the parameters, so routine work must find its rows by key, whatever their values."""

    _reusing: bool | None = False  # None: a rollback may have undone the setting
    _planned_at = 0.0

    def reuse_plans(self, wanted: bool) -> None:
        """Until the next call, or the first statement that has many keys."""
        statements = []
        if wanted is not self._reusing:
            statements.append(f"SET plan_cache_mode = {'force_generic_plan' if wanted else 'auto'}")
        if wanted and time.monotonic() > self._planned_at + _PLAN_SECONDS:
            statements.append("DISCARD PLANS")
            self._planned_at = time.monotonic()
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
