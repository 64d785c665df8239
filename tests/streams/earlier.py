"""Writes to a log what 0.1.0 could, and today's commit refuses."""

from unittest import mock

from retold.streams.runtime import store


def unlimited():
    return mock.patch.object(store, "MAX_STORED_BYTES", 2**40)


def log_unchecked(product, *drafts):
    with unlimited(), product.system.store.commit() as commit:
        commit.emit(*drafts)
