"""Logs what an extractor found in a window, once, and what it cost, always."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import cast

import orjson
from pydantic import JsonValue

from retold.agents.extraction.checks import checked
from retold.agents.extraction.window import Extraction, Extractor, Message
from retold.agents.intake import storable
from retold.agents.models.prices import Prices
from retold.projections.database import Connection, arrays, column
from retold.projections.space_settings import settings_of
from retold.schemas import ids
from retold.schemas.claims import Claim, NameClaim
from retold.schemas.errors import InvalidInput, RetoldError
from retold.schemas.events.calls import ModelCalled, Outcome, ToolCalled
from retold.schemas.events.claims import INITIAL_RUN, ClaimsMade, Origin, Read, WindowFinished
from retold.schemas.events.envelope import Draft
from retold.streams.extraction import leases
from retold.streams.extraction.queue import LIVE
from retold.streams.extraction.windows import Job, Stored
from retold.streams.letters import dead_letter
from retold.streams.store import Commit

MAX_CLAIMS = 200
MAX_QUOTE = 2000


@dataclass
class Result:
    job: Job
    extraction: Extraction = field(default_factory=Extraction)
    error: RetoldError | None = None
    # A window can be paid for more than once, and each time is a call of its own.
    token: str = field(default_factory=lambda: secrets.token_hex(4))


def record(commit: Commit, results: Sequence[Result], extractor: Extractor, prices: Prices, rest: float = 0) -> int:
    """Returns how many messages were finished. After an error, a chat rests for so many seconds."""
    connection = commit.connection
    spaces = {each.job.lease.space for each in results}
    commit.lock(spaces)
    held = leases.still_held(connection, [each.job.lease for each in results])
    settings = settings_of(connection, spaces)
    erased = _known(
        connection, "tombstones", "identity", [(r.job.lease.space, s) for r in results for s in r.job.sources]
    )
    seen = _known(
        connection, "claims", "sighting", [(r.job.lease.space, each.sighting) for r in results for each in r.job.stored]
    )
    finished = []
    for result in results:
        job, lease = result.job, result.job.lease
        commit.emit(*_model_calls(result, prices))
        if erased.intersection(job.sources) or lease not in held:  # an erasure also takes leases away
            continue
        commit.emit(*_tool_calls(result, commit.now))
        if not result.error and (lease.run != LIVE or job.run == settings[lease.space].chain[0]):
            commit.emit(*_claims(result, seen, extractor))
            if job.batched:
                _leave_batch(connection, lease.space, job.batched)
            finished += [(lease.space, lease.run, each.source, each.message.revision) for each in job.stored]
    if finished:
        connection.execute(
            """DELETE FROM queue WHERE ctid = ANY (ARRAY(
                   SELECT (SELECT ctid FROM queue q WHERE (q.space, q.run, q.source) = (s.space, s.run, s.source)
                                                      AND q.revision <= s.revision)
                   FROM unnest(%b::text[], %b::text[], %b::text[], %b::bigint[]) AS s (space, run, source,
                       revision)))""",
            arrays(finished),
        )
    for failed in (False, True):
        if done := [each.job.lease for each in results if bool(each.error) is failed]:
            leases.release(connection, done, rest if failed else 0)
    return len(finished)


def _leave_batch(connection: Connection, space: str, window_id: str) -> None:
    query = """WITH gone AS (DELETE FROM batched WHERE space = %s AND window_id = %s RETURNING *)
               UPDATE queue q SET window_id = NULL FROM gone
               WHERE q.space = gone.space AND q.run = gone.run AND q.source = ANY (gone.sources)"""
    connection.execute(query, (space, window_id))


def _known(connection: Connection, table: str, key: str, asked: Sequence[tuple[str, str]]) -> set[str]:
    query = f"""SELECT s.key FROM unnest(%b::text[], %b::text[]) AS s (space, key)
                WHERE EXISTS (SELECT FROM {table} t WHERE t.space = s.space AND t.{key} = s.key OFFSET 0)"""
    return set(column(connection, query, *arrays(set(asked))))


def _claims(result: Result, seen: set[str], extractor: Extractor) -> Iterator[Draft]:
    job, failures = result.job, result.extraction.failures
    space, window_id = job.lease.space, job.id
    for stored in job.stored:
        message = stored.message
        if stored.sighting not in seen:
            seen.add(stored.sighting)
            yield _sighting(job, stored)
        if stored.deleted:
            continue
        if failed := failures.get(message.id):
            yield _failure(job, stored, failed)
        claims = tuple(_checked(result.extraction.claims.get(message.id, ()), message, job))
        # With no claims, an event is still needed where it takes the place of an earlier reading.
        if claims or message.revision or (job.run != INITIAL_RUN and not failed):
            origin = _origin(job, stored, stored.source, run=job.run, forwarded=message.forwarded_from is not None)
            yield Draft(space, ids.digest(space, window_id, stored.source), ClaimsMade(origin=origin, claims=claims))
    reads = (Read(source=s.source, revision=s.message.revision, failed=s.message.id in failures) for s in job.stored)
    finished = WindowFinished(run=job.run, extractor=extractor.name, model=extractor.model, messages=tuple(reads))
    yield Draft(space, window_id, finished)


def _checked(claims: Sequence[Claim], message: Message, job: Job) -> Iterator[Claim]:
    """No extractor is trusted with the promise of a quote."""
    for claim in claims[:MAX_CLAIMS]:
        try:
            if claim.quote and len(claim.quote) > MAX_QUOTE:
                claim = claim.model_copy(update={"quote": claim.quote[:MAX_QUOTE]})
            if b"\\u0000" not in claim.__pydantic_serializer__.to_json(claim):
                yield checked(claim, message, job.window.ontology)
        except (InvalidInput, ValueError):
            continue


def _origin(job: Job, stored: Stored, source: str, **more: str | bool) -> Origin:
    message = stored.message
    return Origin.model_validate(
        {
            "source": source,
            "kind": "extracted",
            "said_at": message.sent_at,
            "chat": job.lease.chat,
            "speaker_id": ids.entity_id(job.lease.space, message.sender.id),
            **({} if "sighting" in more else {"message_id": message.id, "revision": message.revision}),
            **more,
        }
    )


def _sighting(job: Job, stored: Stored) -> Draft:
    """It has a source of its own, since a sender outlasts the message in which they were first seen."""
    source = ids.digest(job.lease.space, stored.sighting, stored.source)
    origin = _origin(job, stored, source, sighting=stored.sighting)
    return Draft(
        job.lease.space, source, ClaimsMade(origin=origin, claims=(NameClaim(subject=stored.message.sender.mention()),))
    )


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
            arguments=cast(JsonValue, storable(call.arguments)),
            at=now,
            outcome=Outcome(result=call.result, error=call.error and str(storable(call.error)), at=now),
            sources=tuple(ids.message_source(space, job.lease.chat, each) for each in call.message_ids),
            entity_ids=call.entity_ids,
        )
        yield Draft(space, ids.digest(space, session, event.call_id), event)
