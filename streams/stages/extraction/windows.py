"""Moved."""

from retold.projections.queues.windows import *  # noqa: F403
