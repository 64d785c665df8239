"""Moved."""

from retold.projections.queues.presence import *  # noqa: F403
