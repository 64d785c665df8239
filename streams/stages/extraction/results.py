"""Logs what an extractor found in a window, once, and what it cost, always."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import accumulate
from typing import Any, cast

import orjson
from pydantic import JsonValue

from retold.agents.extraction.checks import checked
from retold.agents.extraction.local import LocalExtractor
from retold.agents.extraction.window import Extraction, Extractor, Message, ToolCall
from retold.agents.intake import storable
from retold.agents.models.prices import Prices
from retold.projections.claims.space_settings import settings_of
from retold.projections.queues import batches, leases, message_queue, promoted, windows
from retold.projections.queues.message_queue import LIVE
from retold.projections.queues.out_of_order import WindowRead, outdated_by
from retold.projections.queues.windows import Job, Stored
from retold.projections.registry import AUDIT, INLINE, project
from retold.projections.traces.projection import of_queued
from retold.schemas import ids
from retold.schemas.claims import Claim, ItemClaim, NameClaim
from retold.schemas.errors import InvalidInput, RetoldError
from retold.schemas.events.calls import ModelCalled, Outcome, ToolCalled
from retold.schemas.events.claims import INITIAL_RUN, ClaimsMade, ItemsOutdated, Origin, Read, WindowFinished
from retold.schemas.events.dead_letters import DeadLetterRecorded
from retold.schemas.events.envelope import Draft, Event
from retold.schemas.ontology import Ontology
from retold.schemas.usage import Usage
from retold.streams.runtime.dead_letters import dead_letter
from retold.streams.runtime.isolation import is_data_error, reason_for
from retold.streams.runtime.store import Commit, Input, fitting

MAX_CLAIMS = 200
MAX_QUOTE = 2000
MAX_CLAIMS_BYTES = 800_000  # a message's claims are one event
MAX_OUTDATED = 10_000  # sources in one event
MAX_LOGGED_BYTES = 64_000  # of a tool call's arguments, or its error


@dataclass
class Result:
    job: Job
    extraction: Extraction = field(default_factory=Extraction)
    error: RetoldError | None = None
    delay: float = 0  # seconds for which its chat is then left alone
    # A window can be paid for more than once, and each time is a call of its own.
    token: str = field(default_factory=lambda: secrets.token_hex(4))
    began: float = field(default_factory=time.time)


def record(
    commit: Commit, results: Sequence[Result], extractor: Extractor, prices: Prices, *, vet: bool = False
) -> None:
    """With `vet`, each event is tried first, and one that cannot be stored costs only its message."""
    connection, jobs = commit.connection, [result.job for result in results]
    commit.lock(spaces := {job.lease.space for job in jobs})
    held = leases.still_held(connection, [job.lease for job in jobs])
    settings, required = settings_of(connection, spaces), promoted.required(connection, spaces)
    erased, seen = windows.erased_sources(connection, jobs), windows.known_sightings(connection, jobs)
    readers, finished, logged = windows.earlier_readings(connection, jobs), [], []
    for given in results:
        result = _vetted(commit, given, prices) if vet else given
        job, lease, chain = result.job, result.job.lease, settings[result.job.lease.space].chain
        commit.emit(*_model_calls(result, prices))
        if erased.intersection(job.sources) or lease not in held:  # an erasure also takes leases away
            continue
        commit.emit(*_tool_calls(result, commit.now))
        still_live = job.run == chain[0] and required.get(lease.space, extractor.name) == extractor.name
        if not result.error and (lease.run != LIVE or still_live):
            runs = chain if lease.run == LIVE else (job.run,)
            again = {row.source for row in job.stored if any((row.source, run) in readers for run in runs)}
            commit.emit(*_window(result, seen, again, extractor))
            logged.append((result, runs))
            if job.batched:
                batches.free_window(connection, lease.space, job.batched)
            # One who reads for the live run by its name does what the live queue waits for.
            for run in {lease.run, LIVE} if job.run == chain[0] else {lease.run}:
                finished += [(lease.space, run, s.source, s.message.revision, job.seen_seq) for s in job.stored]
    if extractor.name == LocalExtractor.name:
        commit.emit(*_outdated(commit, logged))
    _trace(commit, results, [(space, source) for space, run, source, *_ in finished if run == LIVE])
    message_queue.dequeue(connection, finished)
    for delay in {result.delay for result in results}:
        leases.release(connection, [result.job.lease for result in results if result.delay == delay], delay)


def _outdated(commit: Commit, logged: Sequence[tuple[Result, Sequence[str]]]) -> Iterator[Draft]:
    """Takes each window with the runs that it builds on."""
    readings = [
        WindowRead(result.job, runs, result.extraction.used_items, _followed(result.extraction))
        for result, runs in logged
    ]
    for job, sources in outdated_by(commit.connection, readings):
        yield from outdating(job.lease.space, job.id, job.run, sources)


def outdating(space: str, cause: str, run: str, sources: Sequence[str]) -> Iterator[Draft]:
    for start in range(0, len(sources), MAX_OUTDATED):
        event = ItemsOutdated(run=run, sources=tuple(sources[start : start + MAX_OUTDATED]))
        yield Draft(space, ids.digest(space, cause, "outdated", start), event)


def _followed(found: Extraction) -> set[str]:
    claims = (claim for own in found.claims.values() for claim in own)
    return {claim.opened_in for claim in claims if isinstance(claim, ItemClaim) and claim.opened_in}


def _trace(commit: Commit, results: Sequence[Result], read: Sequence[tuple[str, str]]) -> None:
    """Claims go on in the trace of their message."""
    inputs = {source: Input(*found) for source, found in of_queued(commit.connection, read).items()}
    commit.stage, commit.began = "reading", min((result.began for result in results), default=commit.began)
    commit.inputs += inputs.values()
    for number, draft in enumerate(commit.drafts):
        if isinstance(draft.data, ClaimsMade) and (taken := inputs.get(draft.data.origin.source)) and taken.traceparent:
            commit.drafts[number] = draft._replace(traceparent=taken.traceparent)


def _vetted(commit: Commit, result: Result, prices: Prices) -> Result:
    job, found = result.job, result.extraction
    vetted = Extraction(failures=dict(found.failures), audiences=found.audiences, used_items=found.used_items)

    def only(part: Extraction) -> Result:
        return replace(result, extraction=part)

    for paid in found.model_calls:
        refused = _refusal_of(commit, _model_calls(only(Extraction(model_calls=[paid])), prices))
        vetted.model_calls.append(replace(paid, usage=Usage()) if refused else paid)
    for call in found.tool_calls:
        refused = _refusal_of(commit, _tool_calls(only(Extraction(tool_calls=[call])), commit.now))
        vetted.tool_calls.append(ToolCall("unknown", None, error=f"not logged: {refused}") if refused else call)
    for stored in job.stored:
        key = stored.message.id
        if refused := _refusal_of(commit, _reading(result, stored, again=False)):
            vetted.failures[key] = f"what was found in it cannot be stored: {refused}"
        elif key in found.claims:
            vetted.claims[key] = found.claims[key]
    return only(vetted)


def _refusal_of(commit: Commit, drafts: Iterable[Draft]) -> str | None:
    """Why these cannot be stored; it stores nothing. Given a generator, a failure to make a draft counts too."""
    now = commit.now
    try:
        with commit.connection.transaction(force_rollback=True):
            events = [Event(d.space, d.id, d.data.TOPIC, d.stream, 1, now, d.data) for d in drafts]
            for event in events:
                fitting(event)
            project(commit.connection, (*INLINE, AUDIT), events)
    except Exception as error:
        if not is_data_error(error):
            raise
        return reason_for(error, "extraction")
    return None


def _window(result: Result, seen: set[str], again: set[str], extractor: Extractor) -> Iterator[Draft]:
    job, reads = result.job, []
    for stored in job.stored:
        if stored.sighting not in seen:
            seen.add(stored.sighting)
            yield _sighting(job, stored)
        source = stored.source
        yield from (drafts := list(_reading(result, stored, again=source in again)))
        failed = any(isinstance(draft.data, DeadLetterRecorded) for draft in drafts)
        revision, used_items = stored.message.revision, result.extraction.used_items.get(stored.message.id)
        reads.append(
            Read(source=source, revision=revision, failed=failed, again=source in again, used_items=used_items)
        )
    finished = WindowFinished(
        run=job.run, extractor=extractor.name, model=extractor.model, messages=tuple(reads), seen_seq=job.seen_seq
    )
    yield Draft(job.lease.space, job.id, finished)


def _reading(result: Result, stored: Stored, *, again: bool) -> Iterator[Draft]:
    """The claims of a message, and its dead letter if it failed."""
    if stored.deleted:
        return
    job, message, space = result.job, stored.message, result.job.lease.space
    found = tuple(all_checked(result.extraction.claims.get(message.id, ()), message, job.window.ontology))
    claims = within_limits(found)
    failed = result.extraction.failures.get(message.id)
    if len(claims) < len(found):
        failed = f"it gave {len(found):,} claims, of which the first {len(claims)} fit an event and are kept; split it"
    if failed:
        yield _failure(job, stored, failed)
    # With no claims, an event is still needed where it takes the place of an earlier reading.
    replaces = (message.revision and not again) if failed else (message.revision or again or job.run != INITIAL_RUN)
    if claims or replaces:
        which = {"message_id": message.id, "revision": message.revision, "run": job.run}
        forwarded, audience = message.forwarded_from is not None, result.extraction.audiences.get(message.id)
        pinned = (job.run,) if stored.cleared else None  # no other run will read it
        origin = _origin(job, message, stored.source, forwarded=forwarded, audience=audience, pinned=pinned, **which)
        yield Draft(space, ids.digest(space, job.id, stored.source), ClaimsMade(origin=origin, claims=claims))


def within_limits(claims: tuple[Claim, ...]) -> tuple[Claim, ...]:
    sizes = accumulate(len(claim.__pydantic_serializer__.to_json(claim)) for claim in claims[:MAX_CLAIMS])
    return claims[: sum(size <= MAX_CLAIMS_BYTES for size in sizes)]


def all_checked(claims: Sequence[Claim], message: Message, ontology: Ontology) -> Iterator[Claim]:
    """No extractor is trusted with the promise of a quote."""
    for claim in claims:
        try:
            if claim.quote and len(claim.quote) > MAX_QUOTE:
                claim = claim.model_copy(update={"quote": claim.quote[:MAX_QUOTE]})
            if b"\\u0000" not in claim.__pydantic_serializer__.to_json(claim):
                yield checked(claim, message, ontology)
        except (InvalidInput, ValueError):
            continue


def _origin(job: Job, message: Message, source: str, **more: Any) -> Origin:
    speaker, chat = ids.entity_id(job.lease.space, message.sender.id), job.lease.chat
    return Origin(source=source, kind="extracted", said_at=message.sent_at, chat=chat, speaker_id=speaker, **more)


def _sighting(job: Job, stored: Stored) -> Draft:
    """It has a source of its own, since a sender outlasts the message in which they were first seen."""
    source = ids.digest(job.lease.space, stored.sighting, stored.source, *filter(None, [stored.generation]))
    origin = _origin(job, stored.message, source, sighting=stored.sighting)
    name = NameClaim(subject=stored.message.sender.mention())
    return Draft(job.lease.space, source, ClaimsMade(origin=origin, claims=(name,)))


def _failure(job: Job, stored: Stored, reason: str) -> Draft:
    message, chat = stored.message, job.lease.chat
    body = orjson.dumps({"chat": chat, "id": message.id, "text": message.text})
    location = f"chat {chat} message {message.id} (window {job.id[:8]})"
    return dead_letter(job.lease.space, "extraction", location, reason, body, [stored.source], run=job.run)


def _session(job: Job) -> str:
    return f"extraction:{ids.chat_id(job.lease.space, job.lease.chat)}"


def _model_calls(result: Result, prices: Prices) -> Iterator[Draft]:
    job = result.job
    for number, call in enumerate(result.extraction.model_calls):
        event = ModelCalled(
            session=_session(job),
            stage="extraction",
            run=job.run,
            window_id=job.id,
            provider=call.provider,
            model=call.model,
            stop_reason=call.stop_reason,
            usage=call.usage,
            batched=call.batched,
            cost=prices.of(call.model).cost(call.usage, batched=call.batched),
        )
        # A batch's reply is paid for once, however often it is read.
        event_id = ids.digest(job.lease.space, job.id, "model", "" if call.batched else result.token, number)
        yield Draft(job.lease.space, event_id, event)


def _tool_calls(result: Result, now: datetime) -> Iterator[Draft]:
    job = result.job
    space, session, prefix = job.lease.space, _session(job), f"{job.id[:16]}.{result.token}"
    for number, call in enumerate(result.extraction.tool_calls):
        event = ToolCalled(
            session=session,
            call_id=f"{prefix}.{number}",
            tool=str(storable(call.tool)),
            arguments=_bounded(storable(call.arguments)),
            at=now,
            outcome=Outcome(result=call.result, error=call.error and str(_bounded(storable(call.error))), at=now),
            sources=tuple(ids.message_source(space, job.lease.chat, key) for key in call.message_ids),
            entity_ids=call.entity_ids,
        )
        yield Draft(space, ids.digest(space, session, event.call_id), event)


def _bounded(value: object) -> JsonValue:
    """The value, or the start of its JSON if that is long."""
    text = orjson.dumps(value)
    return text[:MAX_LOGGED_BYTES].decode(errors="ignore") if len(text) > MAX_LOGGED_BYTES else cast(JsonValue, value)
