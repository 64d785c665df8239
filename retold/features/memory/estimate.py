"""What reading some messages would cost, found without a model call or a key."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from retold.agents.extraction.hosted import HostedExtractor
from retold.agents.extraction.window import LOOKBACK, Message, Window
from retold.agents.models.prices import ASSUMED
from retold.features.memory.ingest import IngestOptions, in_batches
from retold.projections.claims import readings
from retold.projections.claims.run_plans import Run, chats_of
from retold.projections.claims.space_settings import settings_of
from retold.projections.facts.memory import StoredMemory
from retold.projections.queues.windows import stored_messages
from retold.schemas.base import Frozen
from retold.schemas.events.messages import MessageEdited, MessagePosted
from retold.schemas.ontology import Ontology
from retold.schemas.people import Sender
from retold.schemas.usage import Usage
from retold.streams.runtime.store import Commit
from retold.streams.stages.intake import Arrival, Intake, Status
from retold.system import System

_LEARNT_A_MESSAGE = 30  # characters of later prompts


class Estimate(Frozen):
    extractor: str
    model: str | None = None
    messages: int = 0
    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0  # of the input
    output_tokens: int = 0
    cost: float = 0
    price_assumed: bool = False

    def __str__(self) -> str:
        if self.model is None:
            return f"{self.messages:,} messages to read with the local extractor: no calls, and no cost"
        assumed = f" at an assumed ${ASSUMED.input:g} and ${ASSUMED.output:g} a million tokens; set RETOLD_PRICES"
        return (
            f"{self.messages:,} messages to read with {self.model}: about {self.calls:,} calls, {self.input_tokens:,}"
            f" tokens in ({self.cached_tokens:,} of them cached) and {self.output_tokens:,} out,"
            f" ${self.cost:.4f}{assumed * self.price_assumed}"
        )


@dataclass
class _Chat:
    earlier: tuple[Message, ...] = ()
    window: list[Message] = field(default_factory=list)
    read: int = 0


class Estimator:
    """Builds the very prompts that would be sent, and counts them."""

    def __init__(self, system: System, extractor: str, model: str | None = None) -> None:
        self._system, self._extractor = system, extractor
        self._model = None if extractor == "local" else system.model_name(extractor, model)
        self._chats: dict[tuple[str, str], _Chat] = defaultdict(_Chat)
        self.ontologies: dict[str, Ontology] = {}
        self._messages = self._calls = 0
        self._tokens = Counter[str]()

    def add(self, space: str, chat: str, message: Message) -> None:
        self._messages += 1
        if self._model:
            self._chats[space, chat].window.append(message)
            if len(self._chats[space, chat].window) >= self._system.window_size():
                self._count(space, chat)

    def _count(self, space: str, name: str) -> None:
        chat, database = self._chats[space, name], self._system.database
        if space not in self.ontologies:
            with database.connection() as connection:
                self.ontologies[space] = settings_of(connection, [space])[space].ontology
        window = Window(space, name, self.ontologies[space], tuple(chat.window), chat.earlier)
        for usage in HostedExtractor.estimate(window, StoredMemory(database, space), chat.read * _LEARNT_A_MESSAGE):
            tokens = usage.model_dump()
            # The first calls of several chats leave at once, so each writes the cache.
            if chat.read or self._calls >= self._system.settings.model_concurrency:
                tokens["cache_read_tokens"] = tokens.pop("cache_write_tokens")
            self._calls += 1
            self._tokens.update(tokens)
        self._chats[space, name] = _Chat((*chat.earlier, *chat.window)[-LOOKBACK:], [], chat.read + len(chat.window))

    def total(self, *, batched: bool = False) -> Estimate:
        for key in [key for key, chat in self._chats.items() if chat.window]:
            self._count(*key)
        price, usage = self._system.settings.prices.of(self._model or ""), Usage(**self._tokens)
        return Estimate(
            extractor=self._extractor,
            model=self._model,
            messages=self._messages,
            calls=self._calls,
            input_tokens=usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens,
            cached_tokens=usage.cache_read_tokens,
            output_tokens=usage.output_tokens,
            cost=round(price.cost(usage, batched=batched), 6),
            price_assumed=bool(self._model) and price is ASSUMED,
        )


def estimate_ingest(
    system: System, arrivals: Iterable[Arrival], options: IngestOptions, on_rejected: Callable[[str, str], None]
) -> Estimate:
    """Counts the messages that are new, and those of an earlier import that are still unread."""
    estimator = Estimator(system, options.extractor or system.settings.extractor)
    intake = Intake(options.space, options.zone)
    seen: set[str] = set()
    for batch in in_batches(arrivals):
        with system.database.transaction() as connection:  # no commit of the store's, so nothing is logged
            admissions = intake.admit(Commit(connection), batch, keep_rejected=False)
            repeats = [
                (space, data.source)
                for status, space, data, *_ in admissions
                if status is Status.DUPLICATE and isinstance(data, MessagePosted)
            ]
            unread = readings.never_read(connection, repeats)
        for arrival, (status, space, data, reason, _) in zip(batch, admissions, strict=True):
            if status is Status.REJECTED:
                on_rejected(arrival.location, reason or "")
            if isinstance(data, MessagePosted | MessageEdited) and data.source not in seen:
                due = status is Status.ACCEPTED or data.source in unread
                if due:
                    seen.add(data.source)
                    estimator.add(space, data.chat, _message(data))
    return estimator.total(batched=options.batch)


def _message(data: MessagePosted | MessageEdited) -> Message:
    if isinstance(data, MessageEdited):
        return Message(data.id, Sender(id="", name="sender"), data.edited_at, data.text)
    header = data.reply_to, data.mentions, data.forwarded_from
    return Message(data.id, data.sender, data.sent_at, data.text, *header, attachments=tuple(data.attachments or ()))


def estimate_run(system: System, run: Run) -> Estimate:
    """Counts what the run has yet to read."""
    first = next(iter(run.values()))
    estimator = Estimator(system, first.extractor, first.model)
    with system.database.snapshot() as connection:
        for space, started in run.items():
            if started.ontology:
                estimator.ontologies[space] = started.ontology
            for chat, sources in readings.unread_pages(
                connection, space, started, chats_of(connection, space, started.scope)
            ):
                for stored in stored_messages(connection, space, sources):
                    estimator.add(space, chat, stored.message)
    return estimator.total()
