"""A worker process: the chosen stages, on either log, until it is told to stop."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from threading import Event
from typing import TYPE_CHECKING

from retold.schemas.errors import Unavailable
from retold.streams.crew import Crew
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

_GRACE = 5.0  # seconds for which a model call that is under way may still finish


def all_stages() -> dict[str, Stage]:
    return {stage.name: stage for stage in (intake_stage(), NOTING, FUSION, PROJECTION)}


def work(store: Store, names: Sequence[str], chats: ChatReader | None, stop: Event) -> None:
    stages = [stage for name, stage in all_stages().items() if name in names]
    with ExitStack() as stack:
        if chats:
            stack.callback(chats.close, _GRACE)
        presence = Presence(store.database, names)
        stack.callback(presence.close)
        crew = stack.enter_context(Crew(store.database))
        crew.add("presence", presence.show, poll=2)
        if chats:
            crew.add("reading", chats.step)
        if PROJECTION in stages:
            crew.add("erasure", lambda: bool(finish_erasures(store, older_than=60)), poll=30)
        if store.log.name == "embedded":
            for stage in stages:
                crew.add(stage.name, crew.chore_of(store, stage))
            log.info("Running %s", ", ".join(names))
            while not stop.wait(0.2):
                crew.check()
        else:
            asyncio.run(_on_kafka(store, stages, crew, stop))


async def _on_kafka(store: Store, stages: Sequence[Stage], crew: Crew, stop: Event) -> None:
    from retold.streams.kafka.agents import Agent, running  # Faust is slow to import

    kafka: KafkaLog = store.log  # type: ignore[assignment]
    relay = kafka.relay()
    agents = [Agent(store, kafka.cluster, stage) for stage in stages]
    for agent in agents:
        crew.add(agent.stage.name, agent.apply)
        crew.add(f"the watchdog of {agent.stage.name}", agent.watch, poll=2)
    while not stop.is_set():
        try:
            async with running(agents) as apps:
                log.info("Running %s", ", ".join(stage.name for stage in stages))
                while not stop.is_set() and not any(app.crashed for app in apps):
                    crew.check()
                    relay.check()
                    await asyncio.sleep(0.2)
        except Unavailable as error:
            log.warning("%s; trying again", error)
            await asyncio.sleep(2)
