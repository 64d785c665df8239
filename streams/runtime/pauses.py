"""Moved."""

from retold.projections.queues.pauses import *  # noqa: F403
