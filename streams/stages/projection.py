"""The projection stage: writes our projections that run behind the commit."""

from collections.abc import Sequence

from retold.projections.registry import BEHIND, project
from retold.schemas.topics import PERMANENT, Topic
from retold.streams.log.interface import Record
from retold.streams.runtime.stage import Stage, events_in
from retold.streams.runtime.store import Commit


def _project(commit: Commit, records: Sequence[Record]) -> None:
    project(commit.connection, BEHIND, events_in(records, "projection", commit))


# It reads every topic that fusion does not, so that a stranger's record on any of them becomes a dead letter.
PROJECTION = Stage("projection", tuple(topic for topic in PERMANENT if topic is not Topic.CLAIMS), _project)
