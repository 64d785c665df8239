"""Takes the text from old messages, and leaves what was learned from them."""

import logging
from datetime import timedelta
from functools import partial

from retold.projections.db.database import clock
from retold.projections.erasures import retention
from retold.projections.erasures.preview import Extent, extent_of
from retold.projections.erasures.retention import Expiry
from retold.projections.erasures.scope import expiry_scope
from retold.projections.queues.due import mark_changed
from retold.streams.admin.erasure import Receipt, complete, request, settle_all
from retold.streams.admin.overwriting import finish_erasures
from retold.streams.runtime.settle import settle_decisions
from retold.streams.runtime.store import Store

log = logging.getLogger(__name__)

SLACK = timedelta(hours=1)
"""By how much a space's oldest text may be overdue before a pass begins, so that a steady flow takes few passes."""


def _request_all(store: Store, expiry: Expiry, *, dry_run: bool = False) -> tuple[list[str], Extent]:
    """A commit for each page of messages, so that no writer waits for long."""
    space, page, erasure_ids, extent, items = expiry.space, None, [], Extent(), set[str]()
    while True:
        with store.commit([] if dry_run else [space]) as commit:
            connection = commit.connection
            if not (page := retention.next_page(connection, expiry, page, items_too=expiry.drop_items)):
                break
            scope = expiry_scope(connection, space, page.revisions, page.items if expiry.drop_items else {})
            items |= retention.live_targets(connection, space, [one for own in page.items.values() for one in own])
            extent += extent_of(connection, space, scope)
            if not dry_run:
                mark_changed(connection, [(space, source) for source in page.revisions], ())
                erasure_ids.append(request(commit, space, scope))
    return erasure_ids, extent.model_copy(update={"items_kept": 0 if expiry.drop_items else len(items)})


def expire(store: Store, expiry: Expiry, *, purge_inbox: bool = False, dry_run: bool = False) -> Receipt:
    settle_all(store)
    erasure_ids, extent = _request_all(store, expiry, dry_run=dry_run)
    done = complete(store, expiry.space, "text", erasure_ids, extent, purge_inbox=purge_inbox)
    with store.database.connection() as connection:
        return done.model_copy(update={"dry_run": dry_run, "unread": retention.unread_before(connection, expiry)})


def apply_retention(store: Store) -> bool:
    """One pass for all the spaces that have a retention, if any is overdue. Returns whether there was one."""
    with store.database.connection() as connection:
        now, first = clock(connection), partial(retention.next_page, connection, size=1)
        policies = retention.policies(connection)
        if not any(first(retention.expiry_of(policy, now - SLACK)) for policy in policies):
            return False
    settle_decisions(store)
    expired = sum(_request_all(store, retention.expiry_of(policy, now))[1].messages_expired for policy in policies)
    finish_erasures(store)
    log.info("Retention has removed the text of %s messages", f"{expired:,}")
    return True
