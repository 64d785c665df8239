"""`POST /v1/events`, whose body is the contract's JSON array. One bad event spoils no other."""

import json
from functools import partial

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from retold.api.calls import SpaceQuery, call_of, check_query
from retold.api.routes import documented
from retold.features.admin.keys import Scope
from retold.features.memory import messages
from retold.features.memory.messages import Wait
from retold.features.memory.publish import MAX_EVENTS, Published, publish
from retold.features.operation import Call
from retold.schemas.errors import InvalidInput
from retold.schemas.inbound import event_bytes

router = APIRouter()
_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"type": "array", "maxItems": MAX_EVENTS, "items": {"$ref": "#/components/schemas/InboundEvent"}},
            "example": messages.publish.example["events"],
        }
    },
}


@router.post("/v1/events", openapi_extra={"requestBody": _BODY}, **documented(messages.publish))
async def post_events(request: Request, space: SpaceQuery = None, wait: Wait = False) -> Published:
    call = call_of(request, space, Scope.WRITE)
    check_query(request, "space", "wait")
    return await run_in_threadpool(partial(_publish, call, await request.body(), wait))


def _publish(call: Call, body: bytes, wait: bool) -> Published:
    try:
        events = json.loads(body)
        if isinstance(events, dict) and events.keys() <= {"events", "space", "wait"}:
            raise ValueError("send the array itself, with space and wait in the query")
        bodies = [event_bytes(each) for each in (events if isinstance(events, list) else [events])]
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the body is not a JSON array of events: {error}") from None
    return publish(call.system, call.space, bodies, wait=wait, only=call.access.space)
