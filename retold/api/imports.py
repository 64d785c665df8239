"""`POST /v1/imports`: an uploaded export, with its progress as JSON Lines."""

import logging
import re
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PurePosixPath
from threading import Thread
from typing import IO, Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import anyio
from fastapi import APIRouter, Query, Request
from pydantic import ConfigDict, Field
from starlette.responses import StreamingResponse

from retold.api.calls import SPACE_HELP, call_of
from retold.features.arguments import Arguments, Key
from retold.features.memory.imports import import_export
from retold.features.memory.ingest import Ingested
from retold.features.operation import Call, Scope
from retold.importers.options import DateOrder, Format, ImportOptions, Tally
from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput, RetoldError
from retold.schemas.problems import Problem, problem_of

log = logging.getLogger(__name__)
router = APIRouter()

_LINES = "application/x-ndjson"
_FILE = {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
_FLAG = re.compile(r"(?<=\s)--(?:(format|date-order|me|chat-id|meeting-start|newest)|encoding|chat)(?![\w-])")


class Choices(Arguments):
    model_config = ConfigDict(defer_build=False)

    filename: Annotated[Key, Field(description="WhatsApp's chats are named after their file")] = "upload"
    format: Format | None = None
    tz: Key | None = None
    date_order: DateOrder | None = None
    me: Annotated[str | None, Field(pattern=r"\S", max_length=100, description="The owner's name")] = None
    chat_id: Annotated[Key | None, Field(pattern=r"\S")] = None
    meeting_start: Annotated[datetime | None, Field(description="For a transcript or a Zoom chat with no date")] = None
    newest: Annotated[bool, Field(description="Take this export's text of edited messages")] = False
    space: Annotated[str | None, Field(description=SPACE_HELP)] = None


class ImportLine(Frozen):
    """A stage with what it has left; or, as the last line, the summary or the error."""

    stage: str | None = None
    left: int | None = None
    done: Ingested | None = None
    error: Problem | None = None


def _for_an_upload(notice: str) -> str:
    """The importers advise flags. Most are parameters here, and the others need the command."""
    return _FLAG.sub(lambda flag: flag[1].replace("-", "_") if flag[1] else f"`retold ingest {flag[0]}`", notice)


@dataclass
class _Import:
    """It runs on a thread of its own, so it goes on if the browser leaves."""

    call: Call
    name: str
    upload: IO[bytes]
    options: ImportOptions
    zone: ZoneInfo | None
    latest: ImportLine

    def report(self, stage: str, left: int) -> None:
        self.latest = ImportLine(stage=stage, left=left)

    def run(self) -> None:
        call, tally = replace(self.call, report=self.report), Tally()
        try:
            given = {"upload": (self.name, self.upload), "choices": self.options, "zone": self.zone, "tally": tally}
            done = import_export.perform(call, given)
            for notices in (tally.failures, tally.warnings):
                notices[:] = map(_for_an_upload, notices)
            last = ImportLine(done=done.including(tally))
        except RetoldError as error:
            last = ImportLine(error=problem_of(error))
        except Exception as error:
            log.exception("An import failed")
            last = ImportLine(error=problem_of(RetoldError(f"the import failed with {type(error).__name__}")))
        self.upload.close()
        self.latest = last

    async def lines(self) -> AsyncIterator[str]:
        told, told_at = None, 0.0
        while told is None or told.stage:
            if self.latest != told or time.monotonic() > told_at + 10:
                told, told_at = self.latest, time.monotonic()
                yield told.model_dump_json(exclude_none=True) + "\n"
            await anyio.sleep(0.05)


@router.post(
    "/v1/imports",
    operation_id="import_export",
    tags=["Messages"],
    response_class=StreamingResponse,
    responses={200: {"model": ImportLine, "content": {_LINES: {}}, "description": "A JSON object a line"}},
    openapi_extra={"requestBody": _FILE},
)
async def post_import(request: Request, choices: Annotated[Choices, Query()]) -> StreamingResponse:
    """The body is a chat export, in any format that `retold ingest` reads. Scope: write."""
    call, zone = call_of(request, choices.space, Scope.WRITE), _zone(choices.tz)
    me = (choices.me,) if choices.me else ()
    options = ImportOptions(choices.format, zone=zone, date_order=choices.date_order, me=me, chat_id=choices.chat_id)
    options = replace(options, meeting_start=choices.meeting_start, newest=choices.newest)
    name, upload = PurePosixPath(choices.filename).name[-200:].lstrip(".") or "upload", await _saved(request)
    running = _Import(call, name, upload, options, zone, ImportLine(stage="bytes to read", left=upload.tell()))
    upload.seek(0)
    Thread(target=running.run, name="import", daemon=True).start()
    return StreamingResponse(running.lines(), media_type=_LINES)


async def _saved(request: Request) -> IO[bytes]:
    """In a file with no name, so that even a killed server leaves no copy where erasure would not find it."""
    with ExitStack() as unless_whole:
        file = unless_whole.enter_context(tempfile.TemporaryFile())
        async for chunk in request.stream():
            await anyio.to_thread.run_sync(file.write, chunk)
        file.flush()
        unless_whole.pop_all()
    return file


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput(f"tz is {name!r}; use a name such as Europe/Berlin") from None
