"""How much of the concurrency limit workers use, on Kafka, when a model call takes seconds."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks import Baseline, Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.model import FakeModel, fake_model
from benchmarks.rig.scratch import Scratch, broker, scratch, wait_until
from retold.features.memory.ingest import IngestOptions, ingest

SECONDS_A_CALL = 2
MESSAGES_A_CHAT = 10


def measure(run: Run) -> Iterator[Figure]:
    # Summaries are put off, since their calls would be counted too.
    chats, rates = run.size(200, 32), []
    with (
        fake_model(SECONDS_A_CALL) as model,
        broker() as kafka,
        scratch(kafka, **model.settings, RETOLD_SUMMARY_WAIT="3600") as retold,
        ExitStack() as workers,
    ):
        for count in (1, 2):
            workers.enter_context(retold.worker())
            retold.warm_up(f"warm {count}")
            rates.append(_calls_a_second(retold, model, chats, f"{count} workers"))
        allowed = Baseline("the limit", retold.system.settings.model_concurrency / SECONDS_A_CALL)
    what, one = f"A {SECONDS_A_CALL} s model, {chats} chats", Baseline("one worker", rates[0])
    yield Figure(f"{what}, one worker", rates[0], "calls/s", at_least=0.85, baseline=allowed, relative=True)
    yield Figure(f"{what}, two workers", rates[1], "calls/s", at_least=1.8, baseline=one, relative=True)


def _calls_a_second(retold: Scratch, model: FakeModel, chats: int, space: str) -> float:
    """From the first call's start to the last one's end. A chat needs one call, so any more would count against it."""
    talks = (talk.chat(MESSAGES_A_CHAT, space, str(n), [talk.name(2 * n), talk.name(2 * n + 1)]) for n in range(chats))
    before, facts = model.calls(), retold.facts()
    ingest(retold.system, talk.arrivals(message for talk in talks for message in talk), IngestOptions(wait=False))
    wait_until(lambda: model.calls() > before, "no worker called the model", every=0.005)
    began = time.perf_counter()
    unread = "SELECT count(*) FROM retold_log.queue WHERE space = %s"
    wait_until(lambda: not retold.scalar(unread, space), "the chats were not read")
    seconds = time.perf_counter() - began
    wait_until(lambda: retold.facts() == facts + chats * MESSAGES_A_CHAT, "the facts did not appear", every=0.25)
    return chats / seconds
