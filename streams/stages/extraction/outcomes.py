"""Moved."""

from retold.projections.queues.outcomes import *  # noqa: F403
