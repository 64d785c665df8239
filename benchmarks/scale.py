"""Whether a message costs the same time and memory in a large import as in a small one."""

from collections.abc import Callable, Iterator

from benchmarks import Baseline, Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.model import FakeModel, fake_model
from benchmarks.rig.scratch import scratch

Shape = Callable[[int], Iterator[talk.Message]]


def one_space(messages: int) -> Iterator[talk.Message]:
    """The same 50 people at any size, so that what is known of each grows with it."""
    for chat in range(10):
        yield from talk.chat(messages // 10, "one", f"chat {chat}", [talk.name(5 * chat + n) for n in range(5)])


def small_spaces(messages: int) -> Iterator[talk.Message]:
    for space in range(messages // 10):
        yield from talk.chat(10, f"space {space}")


def measure(run: Run) -> Iterator[Figure]:
    large = run.size(100_000, 2_000)
    with fake_model() as model:
        for where, shape in (("one space", one_space), (f"{large // 10:,} spaces", small_spaces)):
            few, many = (_costs(model, shape, messages) for messages in (large // 10, large))
            for what, unit, small, value in zip(
                ("Time a message", "Peak memory"), ("ms", "MB"), few, many, strict=True
            ):
                baseline = Baseline(f"at {large // 10:,} messages", small)
                yield Figure(
                    f"{what}, {large:,} messages in {where}",
                    value,
                    unit,
                    at_most=1.25,
                    baseline=baseline,
                    relative=True,
                )


def _costs(model: FakeModel, shape: Shape, messages: int) -> tuple[float, float]:
    """Of `retold ingest`, less the time that it takes for one message: the start would flatter the large import."""
    with scratch(None, **model.settings) as retold:
        ones = (talk.written(talk.chat(1, f"start {n}"), retold.folder / "one.jsonl") for n in range(2))
        start = min(retold.command("ingest", file).seconds for file in ones)
        done = retold.command("ingest", talk.written(shape(messages), retold.folder / "all.jsonl"))
        retold.expect_facts(messages + 2)
    return 1000 * (done.seconds - start) / messages, done.megabytes
