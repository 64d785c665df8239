"""Ingest to projected facts, on both logs and in turn with a peer."""

import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import orjson

from benchmarks import Baseline, Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.model import fake_model
from benchmarks.rig.scratch import Scratch, broker, scratch, timed
from retold.features.memory.ingest import IngestOptions, ingest

_WARM_UPS = 2


def measure(run: Run) -> Iterator[Figure]:
    chat = talk.first_space(run.data) if run.data else list(talk.chat(419))
    with fake_model() as model:
        with scratch(None, **model.settings) as retold:
            yield _in_turn("Ingest to facts, embedded", retold, chat, run, 5)
        with broker() as kafka, scratch(kafka, **model.settings) as retold:
            yield _in_turn("Ingest to facts, on Kafka", retold, chat, run, 3)


def _in_turn(what: str, retold: Scratch, chat: Sequence[talk.Message], run: Run, times: float) -> Figure:
    for n in range(_WARM_UPS):
        rate(retold, chat, f"warm {n}")
    ours, theirs = [], []
    for n in range(run.size(5, 1)):
        ours.append(rate(retold, chat, f"round {n}"))
        if run.peer:
            theirs.append(_peer_rate(run.peer, chat))
    peer = Baseline("the peer", median(theirs)) if theirs else None
    return Figure(what, median(ours), "messages/s", at_least=times, baseline=peer, relative=True)


def rate(retold: Scratch, chat: Sequence[talk.Message], space: str) -> float:
    """From the events' bytes to their facts in the views and in the keyword index."""
    arrivals = list(talk.arrivals(message | {"space": space} for message in chat))
    began = time.perf_counter()
    ingest(retold.system, arrivals, IngestOptions())
    seconds = time.perf_counter() - began
    quoted = retold.scalar("SELECT count(*) FROM retold.fact_evidence WHERE space = %s", space)
    if quoted != len(chat):
        raise RuntimeError(f"{len(chat)} messages gave {quoted} facts; each must be a person's post with some text")
    return len(chat) / seconds


def _peer_rate(command: str, chat: Sequence[talk.Message]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = talk.written(chat, Path(folder, "chat.jsonl"))
        output = timed(shlex.split(command), Path(folder), {"BENCHMARK_CHAT": str(path)}).output
    try:
        said = orjson.loads(output.strip().rpartition(b"\n")[2])
        messages, speed = said["messages"], float(said["msg_per_s"])
    except (ValueError, LookupError, TypeError):
        raise RuntimeError('the peer must end with a line like {"messages": 419, "msg_per_s": 177}') from None
    if messages != len(chat):
        raise RuntimeError(f"the peer read {messages} messages and Retold {len(chat)}; give --data the peer's chat")
    return speed
