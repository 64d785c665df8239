"""The routes for whoever runs the server: liveness, readiness and metrics."""

from fastapi import APIRouter, Request
from starlette.responses import PlainTextResponse

from retold.api.calls import access_of, system_of
from retold.features.admin.metrics import exposition
from retold.features.operation import Call, Scope
from retold.projections import catalog
from retold.schemas.base import Frozen
from retold.schemas.errors import RetoldError, Unavailable
from retold.schemas.topics import ALL_SPACES, Topic

router = APIRouter(tags=["Status"])


class Health(Frozen):
    status: str


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", operation_id="healthz", openapi_extra={"security": []})
async def healthz(request: Request) -> Health:
    """The process answers, and no stage that it runs is stuck. It needs no key."""
    if problem := system_of(request).health.stuck():
        raise Unavailable(problem)
    return Health(status="ok")


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", operation_id="readyz", openapi_extra={"security": []})
def readyz(request: Request) -> Health:
    """Postgres and the log answer, the views are current and no stage is stuck. It needs no key."""
    system, part = system_of(request), "Postgres"
    try:
        with system.database.connection() as connection:
            current = not catalog.stale(connection)
        part = "the log"
        system.store.log.ends([Topic.MESSAGES])
    except RetoldError:
        raise Unavailable(f"{part} does not answer; `retold status` says why") from None
    if not current:
        raise Unavailable("the views are behind the log; run `retold rebuild`")
    if problem := system.health.stuck():
        raise Unavailable(problem)
    return Health(status="ready")


@router.get("/metrics", operation_id="metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> str:
    """Prometheus metrics. They count all spaces, so they need a key for all."""
    access_of(request).check(None, Scope.READ)
    return exposition(Call(system_of(request), ALL_SPACES))
