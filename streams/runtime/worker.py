"""A worker process: the chosen stages, on either log, until it is told to stop."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

from retold.projections.queues.pauses import PauseNote
from retold.projections.queues.presence import Presence
from retold.schemas.errors import Misconfigured, Unavailable
from retold.schemas.topics import SourceTopic
from retold.streams.admin.overwriting import finish_erasures
from retold.streams.admin.retention import apply_retention
from retold.streams.log.interface import Partition
from retold.streams.log.offsets import first_unsent
from retold.streams.runtime.health import Health, Progress
from retold.streams.runtime.stage import Stage, backlog
from retold.streams.runtime.store import Store
from retold.streams.runtime.supervisor import Supervisor, Task
from retold.streams.stages import custom
from retold.streams.stages.consolidation.due import CONSOLIDATION
from retold.streams.stages.extraction.queue import ENQUEUE
from retold.streams.stages.extraction.reader import ChatReader
from retold.streams.stages.extraction.recheck import Rechecker
from retold.streams.stages.fusion import FUSION
from retold.streams.stages.intake import intake_stage
from retold.streams.stages.projection import PROJECTION
from retold.streams.stages.sources import source_stages

if TYPE_CHECKING:
    from retold.streams.log.kafka.log import KafkaLog

log = logging.getLogger(__name__)

_GRACE = 3.0  # seconds for which a commit, and then a model call, that is under way may still finish

# Seconds between a stage's commits. Under a steady flow, a commit for every few records would fill a core and slow
# them all; the stages that facts do not wait for can rest longest.
_PACES = {"intake": 0.1, "extraction": 0.05, "fusion": 0.05, "projection": 0.25, "consolidation": 0.5}


def all_stages() -> dict[str, Stage]:
    return {stage.name: stage for stage in (intake_stage(), ENQUEUE, FUSION, PROJECTION, CONSOLIDATION)}


def work(
    store: Store,
    names: Sequence[str],
    chats: ChatReader | None,
    tasks: Mapping[str, Task],
    stop: Event,
    health: Health | None = None,
) -> None:
    """`tasks` are the slow work that follows the stages, such as embedding. `health` is kept up to date, if given."""
    stages = [stage for name, stage in all_stages().items() if name in names]
    if "intake" in names:  # a worker for the inbox is one for the sources too
        stages += source_stages(store)
        if store.log.name == "embedded" and any(mapper.source.topic for mapper in store.sources().values()):
            log.warning("No source's topic is read: that needs RETOLD_KAFKA")
    names = [stage.name for stage in stages]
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
            if not chats.extractor.model:
                supervisor.add("rechecking items", Rechecker(store).step, poll=0.5)
        for name, task in tasks.items():
            supervisor.add(name, task, poll=0.5)
        if PROJECTION in stages:
            for name, runner in custom.runners(store).items():
                supervisor.add(f"the projection {name}", runner.step, pace=_PACES[PROJECTION.name])
            supervisor.add("erasure", lambda: bool(finish_erasures(store, older_than=60)), poll=30)
            supervisor.add("retention", lambda: apply_retention(store), poll=30, pace=30)
        supervisors = [supervisor]
        if store.log.name == "embedded":
            for stage in stages:
                supervisor.add(stage.name, supervisor.task_of(store, stage), pace=_PACES[stage.name])
        else:
            supervisors.append(_on_kafka(store, stages, supervisor, stack))
        if health:
            _watch(health, store, stages, chats, supervisors)
        log.info("Running %s", ", ".join(names))
        while not stop.is_set():
            for running in supervisors:
                running.check()
            time.sleep(0.1)  # not `stop.wait`: a signal's handler that set it in there could deadlock


def _watch(
    health: Health, store: Store, stages: Sequence[Stage], chats: ChatReader | None, supervisors: Sequence[Supervisor]
) -> None:
    """A stage is stuck if its own step does not end, or if its offsets stand still with records after them."""

    def oldest_unsent() -> int | None:
        with store.database.connection() as connection:
            return first_unsent(connection)

    def standing(stage: Stage) -> frozenset[tuple[Partition, int]]:
        return frozenset((partition, position) for partition, (position, _) in backlog(store, stage).items())

    own, watched = supervisors[0], {stage.name: Progress(partial(standing, stage)) for stage in stages}
    if store.log.name != "embedded":
        watched["the outbox"] = Progress(oldest_unsent)
    for name, progress in watched.items():
        own.add(f"the check of {name}", progress.look, poll=min(5, health.limit / 5))
        health.watch(name, progress.waited)
    for stage in stages:
        health.watch(stage.name, partial(own.since_step, stage.name))
    if chats:
        health.watch("extraction", partial(own.since_step, "reading"))
    for supervisor in supervisors:
        health.watch_outages(supervisor.failing)
    health.running = True


def _on_kafka(store: Store, stages: Sequence[Stage], supervisor: Supervisor, stack: ExitStack) -> Supervisor:
    """Returns the relay's supervisor."""
    from retold.streams.log.kafka.topic_ids import never_create
    from retold.streams.runtime.faust_agents import GroupMember, in_groups  # Faust is slow to import

    kafka: KafkaLog = store.log  # type: ignore[assignment]
    members = []
    for stage in stages:
        members.append(member := GroupMember(store, kafka, stage, supervisor.resources.enter_context(kafka.reader())))
        pace = _PACES.get(stage.name, _PACES["intake"])
        apply: Task = member.apply
        watch: Task = member.watch
        if isinstance(stage.input, SourceTopic):
            never_create(stage.input.on_kafka)
            apply, watch = _waiting_alone(store, stage, apply), _waiting_alone(store, stage, watch)
        # The relay notifies when it has published. Producers don't, so their topics are polled.
        supervisor.add(stage.name, apply, poll=pace / 2 if stage.input else None, pace=pace)
        supervisor.add(f"the watchdog of {stage.name}", watch, poll=2)
    stack.enter_context(in_groups(members))
    return kafka.relay()


def _waiting_alone(store: Store, stage: Stage, task: Task) -> Task:
    """A source that lacks its topic, a right or its registry stops no other stage, and `status` says why it waits."""
    note = PauseNote(store.database, stage.name)

    def step() -> bool:
        try:
            more = task()
        except (Misconfigured, Unavailable) as error:
            note.write(error)
            raise Unavailable(str(error)) from None
        note.clear()
        return more

    return step
