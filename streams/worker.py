"""A worker process: the chosen stages, on either log, until it is told to stop."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from threading import Event
from typing import TYPE_CHECKING

from retold.streams.consolidation.due import CONSOLIDATION
from retold.streams.crew import Chore, Crew
from retold.streams.erasure import finish_erasures
from retold.streams.extraction.queue import NOTING
from retold.streams.extraction.reader import ChatReader
from retold.streams.fusion import FUSION
from retold.streams.intake import intake_stage
from retold.streams.presence import Presence
from retold.streams.projection import PROJECTION
from retold.streams.stage import Stage
from retold.streams.store import Store

if TYPE_CHECKING:
    from retold.streams.kafka.log import KafkaLog

log = logging.getLogger(__name__)

_GRACE = 3.0  # seconds for which a commit, and then a model call, that is under way may still finish

# Seconds between a stage's commits. Under a steady flow, a commit for every few records would fill a core and slow
# them all; the stages that facts do not wait for can rest longest.
_PACES = {"intake": 0.1, "extraction": 0.05, "fusion": 0.05, "projection": 0.25, "consolidation": 0.5}


def all_stages() -> dict[str, Stage]:
    return {stage.name: stage for stage in (intake_stage(), NOTING, FUSION, PROJECTION, CONSOLIDATION)}


def work(
    store: Store, names: Sequence[str], chats: ChatReader | None, chores: Mapping[str, Chore], stop: Event
) -> None:
    """`chores` are the slow work that follows the stages, such as embedding."""
    stages = [stage for name, stage in all_stages().items() if name in names]
    with ExitStack() as stack:
        if chats:
            stack.callback(chats.close, _GRACE)
        presence = Presence(store.database, names)
        stack.callback(presence.close)
        crew = Crew(store.database)
        stack.callback(crew.stop, _GRACE)
        crew.add("presence", presence.show, poll=2)
        if chats:
            crew.add("reading", chats.step)
        for name, chore in chores.items():
            crew.add(name, chore, poll=0.5)
        if PROJECTION in stages:
            crew.add("erasure", lambda: bool(finish_erasures(store, older_than=60)), poll=30)
        if store.log.name == "embedded":
            for stage in stages:
                crew.add(stage.name, crew.chore_of(store, stage), pace=_PACES[stage.name])
            crews = [crew]
        else:
            crews = [crew, _on_kafka(store, stages, crew, stack)]
        log.info("Running %s", ", ".join(names))
        while not stop.is_set():
            for each in crews:
                each.check()
            time.sleep(0.1)  # not `stop.wait`: a signal's handler that set it in there could deadlock


def _on_kafka(store: Store, stages: Sequence[Stage], crew: Crew, stack: ExitStack) -> Crew:
    """Returns the relay's crew."""
    from retold.streams.kafka.agents import Agent, running  # Faust is slow to import

    kafka: KafkaLog = store.log  # type: ignore[assignment]
    agents = [Agent(store, kafka, stage) for stage in stages]
    for agent in agents:
        crew.add(agent.stage.name, agent.apply, pace=_PACES[agent.stage.name])
        crew.add(f"the watchdog of {agent.stage.name}", agent.watch, poll=2)
    stack.enter_context(running(agents))
    return kafka.relay()
