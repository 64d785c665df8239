"""What a hosted extractor's bill would show, for a backfill and for a live chat."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks import Baseline, Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.model import fake_model, settings_for
from benchmarks.rig.scratch import Scratch, scratch
from retold.features.memory.estimate import Estimate, estimate_ingest
from retold.features.memory.ingest import IngestOptions, ingest
from retold.schemas.usage import Usage

_THINKING = 1  # seconds: fusion keeps up with such a model, so that its prompts hold all the memory that they can
_PRICES = "3,15"


class Bill(NamedTuple):
    messages: int
    calls: int
    usage: Usage

    @property
    def uncached(self) -> int:
        return self.usage.input_tokens + self.usage.cache_write_tokens

    @property
    def input(self) -> int:
        return self.uncached + self.usage.cache_read_tokens


class Bills(NamedTuple):
    estimate: Estimate
    backfill: Bill
    live: Bill


def measure(run: Run) -> Iterator[Figure]:
    chat = talk.first_space(run.data) if run.data else list(talk.chat(run.size(419, 100)))
    live = run.size(40, 5)
    with fake_model(_THINKING, "a_fact_or_an_item_each") as model, scratch(None, **model.settings) as retold:
        bills = _bills(retold, chat, live)
    backfill, chatting = bills.backfill, bills.live
    yield Figure("A backfill, input a message", backfill.input / backfill.messages, "tokens", at_most=130)
    yield Figure("A backfill, calls a message", backfill.calls / backfill.messages, "calls", at_most=0.03)
    yield Figure("A live chat, input a message", chatting.input / live, "tokens")
    for what, bill, limit in (("A backfill", backfill, None), ("A live chat", chatting, 600)):
        yield Figure(
            f"{what}, input a message that is not cached", bill.uncached / bill.messages, "tokens", None, limit
        )
    yield _estimated("input", bills.estimate.input_tokens, backfill.input, "tokens")
    if run.model:
        with scratch(None, **settings_for(run.model), RETOLD_PRICES=_PRICES) as retold:
            yield from _with_output(retold, bills, _bills(retold, chat, live))


def _with_output(retold: Scratch, fake: Bills, real: Bills) -> Iterator[Figure]:
    """The input stays the fake's, which tells what was cached."""
    price, dollars = retold.system.settings.prices.of(""), []
    for what, asked, answered in (("A backfill", fake.backfill, real.backfill), ("A live chat", fake.live, real.live)):
        output = answered.usage.output_tokens
        dollars.append(price.cost(asked.usage.model_copy(update={"output_tokens": output})))
        yield Figure(f"{what}, output a message", output / asked.messages, "tokens")
        yield Figure(f"{what}, 1,000 messages", 1000 * dollars[-1] / asked.messages, "dollars")
    yield _estimated("output", real.estimate.output_tokens, real.backfill.usage.output_tokens, "tokens")
    yield _estimated("cost", real.estimate.cost, dollars[0], "dollars")


def _estimated(what: str, estimate: float, count: float, unit: str) -> Figure:
    counted = Baseline("the count", count)
    return Figure(f"A backfill's dry run, {what}", estimate, unit, 2 / 3, 4 / 3, counted, relative=True)


def _bills(retold: Scratch, chat: Sequence[talk.Message], live: int) -> Bills:
    """The chat's last `live` messages arrive one at a time, after the others have been imported."""
    old, options = chat[:-live], IngestOptions()
    estimate = estimate_ingest(retold.system, talk.arrivals(old), options, lambda location, reason: None)
    ingest(retold.system, talk.arrivals(old), options)
    before = _billed(retold)
    for message in chat[-live:]:
        ingest(retold.system, talk.arrivals([message]), options)
    since = [now - then for now, then in zip(_billed(retold), before, strict=True)]
    return Bills(estimate, _bill(len(old), before), _bill(live, since))


def _billed(retold: Scratch) -> list[int]:
    sums = ", ".join(f"coalesce(sum({name}), 0)::bigint" for name in ("calls", *Usage.model_fields))
    return list(retold.scalar(f"SELECT ARRAY[{sums}] FROM retold.model_usage"))


def _bill(messages: int, billed: Sequence[int]) -> Bill:
    return Bill(messages, billed[0], Usage(**dict(zip(Usage.model_fields, billed[1:], strict=True))))
