"""`POST /v1/events`, whose body is the contract's JSON array. One bad event spoils no other."""

import json
from urllib.parse import unquote

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from retold.agents.inbound.cloud_events import structured
from retold.api.calls import SpaceQuery, call_of, check_query
from retold.api.routes import documented
from retold.features.memory.messages import MAX_EVENTS, Published, Wait, publish
from retold.features.operation import Call, Scope
from retold.schemas.errors import InvalidInput

router = APIRouter()
_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"type": "array", "maxItems": MAX_EVENTS, "items": {"$ref": "#/components/schemas/InboundEvent"}},
            "example": publish.example["events"],
        }
    },
}


@router.post("/v1/events", openapi_extra={"requestBody": _BODY}, **documented(publish))
async def post_events(request: Request, space: SpaceQuery = None, wait: Wait = False) -> Published:
    call = call_of(request, space, Scope.WRITE)
    check_query(request, "space", "wait")
    attributes = {name[3:]: unquote(value) for name, value in request.headers.items() if name.startswith("ce-")}
    return await run_in_threadpool(_publish, call, structured(attributes, await request.body()), wait)


def _publish(call: Call, body: bytes, wait: bool) -> Published:
    try:
        events = json.loads(body)
        if isinstance(events, dict) and events.keys() <= {"events", "space", "wait"}:
            raise ValueError("send the array itself, with space and wait in the query")
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the body is not a JSON array of events: {error}") from None
    # Not through `parse`, which would refuse them all for one bad event.
    return publish.perform(call, {"events": events if isinstance(events, list) else [events], "wait": wait})
