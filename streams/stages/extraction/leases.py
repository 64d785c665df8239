"""Moved."""

from retold.projections.queues.leases import *  # noqa: F403
