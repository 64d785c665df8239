"""Times the commands of work memory, and the search among many memories, in a warm process."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from benchmarks import Figure, Run
from benchmarks.recall import RandomVectors
from benchmarks.rig import talk
from benchmarks.rig.scratch import Scratch, scratch
from benchmarks.rig.timing import percentile
from retold.agents.work import memories
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.operation import Call
from retold.features.work.listing import WorkOperations as work
from retold.streams.runtime.commands import execute
from retold.streams.stages.embedding import Embedding

_CHANCE = random.Random(1)
_A_COMMIT = 1000


def measure(run: Run) -> Iterator[Figure]:
    size, times = run.size(100_000, 2_000), run.size(300, 30)
    with scratch(RETOLD_EMBEDDINGS="") as retold:
        call = _filled(retold, size)
        among = f"among {size:,} memories"

        def search() -> None:
            found = work.search_memories(call, f"What did we learn about the {_words(4)}?")
            if not found.items or found.mode != "hybrid":
                raise RuntimeError("the search found nothing, or the embedding model is not at hand")

        yield Figure(f"Hybrid search {among}, p95", percentile(search, times, 95), "ms", at_most=80)
        stored = partial(work.store_memory, call)
        after = percentile(search, times // 3, 95, before=lambda: stored(_words(15)))
        yield Figure(f"Hybrid search {among}, just after storing one, p95", after, "ms")
        workflow_id = work.create_workflow(call, _words(5)).id
        for name, command in _commands(call, workflow_id).items():
            yield Figure(f"{name} {among}, p95", percentile(command, times, 95), "ms", at_most=20)
        package = percentile(lambda: work.get_context_package(call, workflow_id, step=_words(6)), times // 3, 95)
        yield Figure(f"Context package {among}, p95", package, "ms")


def _commands(call: Call, workflow_id: str) -> dict[str, Callable[[], object]]:
    started: list[str] = []
    keys = map(str, count())

    def start() -> None:
        started.append(
            work.start_action(call, workflow_id, reasoning=_words(12), tool="search", arguments=_words(4)).id
        )

    return {
        "create_workflow": lambda: work.create_workflow(call, _words(5)),
        "create_goal": lambda: work.create_goal(call, workflow_id, _words(6)),
        "start_action": start,
        "complete_action": lambda: work.complete_action(call, started.pop(), result={"text": _words(30)}),
        "record_artifact": lambda: work.record_artifact(call, workflow_id, "notes.md", content=_words(200)),
        "record_thought": lambda: work.record_thought(call, _words(20), workflow_id=workflow_id),
        "store_memory": lambda: work.store_memory(call, _words(15), workflow_id=workflow_id),
        "store_memory with a key": lambda: work.store_memory(call, _words(15), idempotency_key=next(keys)),
    }


def _words(number: int) -> str:
    return talk.words(_CHANCE, number)


def _filled(retold: Scratch, size: int) -> Call:
    """Through the log, as any memory is stored, but a thousand to a commit, and with random vectors."""
    system = retold.system

    def store(unit: UnitOfWork) -> None:
        for _ in range(_A_COMMIT):
            memories.store(unit, memories.Learning(_words(_CHANCE.randint(5, 25)), importance=_CHANCE.randint(1, 10)))

    for _ in range(size // _A_COMMIT):
        execute(system.store, "default", store)
    Embedding(system.store, system.settings.embeddings or "", RandomVectors).finish()
    retold.execute("VACUUM ANALYZE")  # as autovacuum would within a minute or so
    return Call(system, "default")
