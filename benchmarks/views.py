"""Whether reading a whole view, and `verify`, cost the same for each row of a large space as of a small one."""

from collections.abc import Iterator
from timeit import timeit

from benchmarks import Baseline, Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.scratch import Scratch, scratch
from retold.features.memory.consolidate import summarise_if_free
from retold.features.memory.ingest import IngestOptions, ingest
from retold.features.operation import Call
from retold.features.work.listing import WorkOperations as work
from retold.projections.registry import VIEW_NAMES

_ROUNDS = 5
_VERIFY = "`retold verify`"
_TIMED_FROM = 0.02  # seconds at the larger size: a view that is quicker has next to no rows
_PEOPLE_A_WORKFLOW, _MAY_BE_EMPTY = 50, len(VIEW_NAMES) // 4


def measure(run: Run) -> Iterator[Figure]:
    people = run.size(20_000, 1_000)
    few, many = dict[str, float](), dict[str, float]()
    with scratch() as small, scratch() as large:
        _fill(small, people // 10)
        _fill(large, people)
        for view in VIEW_NAMES:  # in turn, since the machine's speed may change from one minute to the next
            rounds = [(_read(small, view), _read(large, view)) for _ in range(_ROUNDS)]
            few[view], many[view] = map(min, zip(*rounds, strict=True))
        few[_VERIFY], many[_VERIFY] = (retold.command("verify").seconds for retold in (small, large))
    timed = [view for view in VIEW_NAMES if many[view] > _TIMED_FROM]
    worst = max(timed or VIEW_NAMES, key=lambda view: many[view] / few[view])
    for what, name in ((f"The view that grows most, `{worst}`", worst), (_VERIFY, _VERIFY)):
        baseline = Baseline(f"at {people // 10:,}", few[name])
        yield Figure(f"{what}, at {people:,} people", many[name], "s", at_most=13, baseline=baseline, relative=True)


def _read(retold: Scratch, view: str) -> float:
    query = f"SELECT count(t::text) FROM retold.{view} t WHERE space = 'default'"
    return timeit(lambda: retold.scalar(query), number=1)


def _fill(retold: Scratch, people: int) -> None:
    system = retold.system
    ingest(system, talk.arrivals(event for n in range(people) for event in _about(n)), IngestOptions())
    call = Call(system, "default")
    for n in range(people // _PEOPLE_A_WORKFLOW):
        workflow_id = work.create_workflow(call, f"Audit {n}").id
        first = work.start_action(call, workflow_id, reasoning="It comes first", tool="search").id
        work.start_action(call, workflow_id, reasoning="It comes next", tool="read", depends_on=(first,))
        work.record_artifact(call, workflow_id, "notes.md", content=f"Notes {n}")
        work.record_thought(call, f"Thought {n}", workflow_id=workflow_id)
        work.store_memory(call, f"Lesson {n}", workflow_id=workflow_id)
    summarise_if_free(system)
    has_rows = "SELECT EXISTS (SELECT FROM retold.{})"
    if len(empty := [view for view in VIEW_NAMES if not retold.scalar(has_rows.format(view))]) > _MAY_BE_EMPTY:
        raise RuntimeError(f"these views have no rows: {', '.join(empty)}")


def _about(n: int) -> Iterator[talk.Message]:
    person, at = {"id": n, "name": talk.name(n)}, talk.sent_at(n)
    stated = {"entity": person, "stated_at": at}
    yield stated | {"type": "fact.stated", "id": f"job {n}", "predicate": "company", "value": f"Firm {n // 6}"}
    yield stated | {"type": "item.stated", "id": f"plan {n}", "predicate": "plan", "text": f"Visit site {n}"}
    yield {"chat": f"chat {n // 10}", "id": n, "sender": person, "sent_at": at, "text": "I live in Oslo"}
    yield {"type": "tool.called", "session": str(n // 10), "id": str(n), "tool": "search", "arguments": {}, "at": at}
    if n % 10 == 0:
        for born in ("1985-03-15", "1990-07-01"):  # a conflict, which opens a review
            yield stated | {"type": "fact.stated", "id": f"{born} {n}", "predicate": "birthday", "value": born}
        yield {"chat": "broken", "id": n}  # a dead letter
