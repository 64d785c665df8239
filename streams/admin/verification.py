"""Compares the live views and tables with a replay of the log."""

from typing import NamedTuple

from retold.projections import catalog
from retold.projections.catalog import NEXT_STATE, NEXT_VIEWS
from retold.projections.commits import write_barrier
from retold.projections.comparison import Difference, compare, hashes
from retold.projections.db.database import STATE, VIEWS, fix_snapshot
from retold.projections.registry import TABLES, VIEW_NAMES
from retold.streams.admin.replay import replaying
from retold.streams.runtime.settle import Report, unreported
from retold.streams.runtime.stage import catch_up
from retold.streams.runtime.store import Store
from retold.streams.stages import custom
from retold.streams.stages.projection import PROJECTION


class Verified(NamedTuple):
    events: int
    differences: list[Difference]
    lost: list[str]  # what the log should hold and does not


def verify(store: Store, report: Report = unreported) -> Verified:
    """Returns how many events were replayed, and where the result differs from the live views and tables."""
    with replaying(store, report) as replay:
        replay.read_most(searchable=False)
        catalog.create_views(replay.connection, NEXT_VIEWS, NEXT_STATE)
        catch_up(store, PROJECTION)
        with store.database.snapshot() as snapshot:
            with write_barrier(replay.connection):
                catch_up(store, PROJECTION, holds_barrier=True)
                replay.read_rest()
                lost = replay.losses()
                fix_snapshot(snapshot)  # so that writers may go on
            pairs = [(f"{VIEWS}.{name}", f"{NEXT_VIEWS}.{name}") for name in VIEW_NAMES]
            pairs += [(f"{STATE}.{n}", f"{NEXT_STATE}.{n}") for n, table in TABLES.items() if table.info["compared"]]
            compared = [compare(snapshot, live, hashes(live), hashes(replayed)) for live, replayed in pairs]
    compared += [difference for runner in custom.runners(store).values() for difference in runner.verify()]
    return Verified(
        replay.events, [difference for difference in compared if difference.only_live or difference.only_replayed], lost
    )
