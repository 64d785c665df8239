"""A worker process: the chosen stages, on either log, until it is told to stop."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from threading import Event
from typing import TYPE_CHECKING

from retold.projections.queues.presence import Presence
from retold.schemas.topics import Topic
from retold.streams.admin.erasure import finish_erasures
from retold.streams.runtime.stage import Stage
from retold.streams.runtime.store import Store
from retold.streams.runtime.supervisor import Supervisor, Task
from retold.streams.stages import custom
from retold.streams.stages.consolidation.due import CONSOLIDATION
from retold.streams.stages.extraction.queue import ENQUEUE
from retold.streams.stages.extraction.reader import ChatReader
from retold.streams.stages.fusion import FUSION
from retold.streams.stages.intake import intake_stage
from retold.streams.stages.projection import PROJECTION

if TYPE_CHECKING:
    from retold.streams.log.kafka.log import KafkaLog

log = logging.getLogger(__name__)

_GRACE = 3.0  # seconds for which a commit, and then a model call, that is under way may still finish

# Seconds between a stage's commits. Under a steady flow, a commit for every few records would fill a core and slow
# them all; the stages that facts do not wait for can rest longest.
_PACES = {"intake": 0.1, "extraction": 0.05, "fusion": 0.05, "projection": 0.25, "consolidation": 0.5}


def all_stages() -> dict[str, Stage]:
    return {stage.name: stage for stage in (intake_stage(), ENQUEUE, FUSION, PROJECTION, CONSOLIDATION)}


def work(store: Store, names: Sequence[str], chats: ChatReader | None, tasks: Mapping[str, Task], stop: Event) -> None:
    """`tasks` are the slow work that follows the stages, such as embedding."""
    stages = [stage for name, stage in all_stages().items() if name in names]
    with ExitStack() as stack:
        if chats:
            stack.callback(chats.close, _GRACE)
        presence = Presence(store.database, names)
        stack.callback(presence.close)
        supervisor = Supervisor(store.database)
        stack.callback(supervisor.stop, _GRACE)
        supervisor.add("presence", presence.show, poll=2)
        if chats:
            supervisor.add("reading", chats.step)
        for name, task in tasks.items():
            supervisor.add(name, task, poll=0.5)
        if PROJECTION in stages:
            for name, runner in custom.runners(store).items():
                supervisor.add(f"the projection {name}", runner.step, pace=_PACES[PROJECTION.name])
            supervisor.add("erasure", lambda: bool(finish_erasures(store, older_than=60)), poll=30)
        supervisors = [supervisor]
        if store.log.name == "embedded":
            for stage in stages:
                supervisor.add(stage.name, supervisor.task_of(store, stage), pace=_PACES[stage.name])
        else:
            supervisors.append(_on_kafka(store, stages, supervisor, stack))
        log.info("Running %s", ", ".join(names))
        while not stop.is_set():
            for running in supervisors:
                running.check()
            time.sleep(0.1)  # not `stop.wait`: a signal's handler that set it in there could deadlock


def _on_kafka(store: Store, stages: Sequence[Stage], supervisor: Supervisor, stack: ExitStack) -> Supervisor:
    """Returns the relay's supervisor."""
    from retold.streams.runtime.faust_agents import GroupMember, in_groups  # Faust is slow to import

    kafka: KafkaLog = store.log  # type: ignore[assignment]
    members = []
    for stage in stages:
        members.append(member := GroupMember(store, kafka, stage, supervisor.resources.enter_context(kafka.reader())))
        pace = _PACES[stage.name]
        # The relay notifies when it has published. Producers don't, so the inbox is polled.
        supervisor.add(stage.name, member.apply, poll=pace / 2 if Topic.INBOX in stage.topics else None, pace=pace)
        supervisor.add(f"the watchdog of {stage.name}", member.watch, poll=2)
    stack.enter_context(in_groups(members))
    return kafka.relay()
