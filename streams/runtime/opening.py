"""Makes a database ready for use with a log."""

import logging

from retold.projections import catalog
from retold.projections.db.database import set_setting, setting
from retold.projections.db.migrations import migrate
from retold.projections.erasures import progress
from retold.schemas.errors import Misconfigured, Unavailable
from retold.schemas.topics import PERMANENT
from retold.streams.runtime.store import Store

log = logging.getLogger(__name__)


def open_for_reading(store: Store) -> None:
    """Migrates, and projects the log again if the read models are missing or from an earlier release."""
    migrate(store.database)
    with store.database.connection() as connection:
        bound = setting(connection, "log") == store.log.name
    if bound:
        try:
            store.log.compare_with_database()
        except (Unavailable, Misconfigured) as error:  # reading needs no broker, and no commit passes until this does
            log.warning("The tables may be behind the log: %s", error)
    _rebuild_if_stale(store)


def catch_up_with_log(store: Store) -> None:
    store.log.compare_with_database()
    _rebuild_if_stale(store)


def _rebuild_if_stale(store: Store) -> None:
    with store.database.connection() as connection:
        if not catalog.stale(connection):
            return
    from retold.streams.admin.replay import rebuild_built_in  # brings in every stage, which a reader doesn't need

    bind(store)
    if any(store.log.ends(PERMANENT).values()):
        log.warning("The tables are missing, out of date or behind the log: rebuilding them from it")
    rebuild_built_in(store)
    with store.database.connection() as connection:
        if store.database.embedded and progress.by_space(connection):  # 0.1.0 left their bytes in the files
            store.database.embedded.note_erasure()


def bind(store: Store) -> None:
    """A database follows one log for good, since its offsets and sequences mean nothing in another."""
    with store.database.connection() as connection:
        bound = setting(connection, "log")
    if bound not in (None, store.log.name):
        raise Misconfigured(
            f"this database belongs to the log {bound!r}, and the settings name {store.log.name!r};"
            " check RETOLD_KAFKA and RETOLD_TOPIC_PREFIX, or export and restore into a new database"
        )
    store.log.prepare()
    store.log.compare_with_database(always=True)
    if bound is None:
        with store.database.connection() as connection:
            set_setting(connection, "log", store.log.name)
