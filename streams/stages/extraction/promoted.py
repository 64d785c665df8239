"""Moved."""

from retold.projections.queues.promoted import *  # noqa: F403
