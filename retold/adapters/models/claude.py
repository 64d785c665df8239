"""Claude, through Anthropic's Messages and Message Batches APIs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

import anthropic
import httpx2
import orjson
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

from retold.agents.models.failures import Rejection, timed_out, unreachable, unreadable
from retold.agents.models.interface import THINKING_ROOM, Reply, Request, Stop, Tool, ToolUse, Turn, UserTurn
from retold.schemas.errors import InvalidInput
from retold.schemas.usage import Usage

PROVIDER = "claude"
MAX_TOKENS = 16_000  # the API demands a limit, and thinking counts towards it
# A batch cannot be tried again without the settings, so the models that predate them are known by name.
_WITHOUT_EFFORT = re.compile(r"claude-(3|haiku-4|(sonnet|opus)-4(-[015])?(?!-\d\b))")
_CACHED = {"cache_control": {"type": "ephemeral"}}
_STOPS = {
    "end_turn": Stop.END_TURN,
    "stop_sequence": Stop.END_TURN,
    "tool_use": Stop.TOOL_USE,
    "pause_turn": Stop.PAUSE_TURN,
    "max_tokens": Stop.MAX_TOKENS,
    "model_context_window_exceeded": Stop.CONTEXT_EXCEEDED,
    "refusal": Stop.REFUSAL,
    "schema_enforcement_failed": Stop.MALFORMED,
}

Block = dict[str, Any]

_ssl_context = cache(httpx2.create_ssl_context)  # reading the certificates takes as long as ten calls


class ClaudeModel:
    provider = PROVIDER

    def __init__(self, name: str, *, url: str | None, api_key: str, timeout: float) -> None:
        self.name, self._takes_effort = name, not _WITHOUT_EFFORT.search(name)
        http = anthropic.DefaultHttpxClient(verify=_ssl_context())
        self._client = anthropic.Anthropic(
            api_key=api_key, base_url=url, timeout=timeout, max_retries=0, http_client=http
        )
        # Raw bodies keep blocks that the SDK doesn't know, and are much quicker to read than its objects.
        self._messages = self._client.messages.with_raw_response

    def complete(self, request: Request) -> Reply:
        params = self._params(request)
        with _explained(request.tools):
            try:
                response = self._messages.create(**params)
            except anthropic.APIStatusError as error:
                if "output_config" in params and _rejection(error).objects_to("output_config|effort|adaptive"):
                    self._takes_effort = False
                    return self.complete(request)
                if stop := _rejection(error).stop():
                    return Reply(stop=stop)
                raise
            return _reply(orjson.loads(response.http_response.content))

    def submit(self, requests: Mapping[str, Request]) -> str:
        with _explained():
            try:
                batch = self._client.messages.batches.create(
                    requests=[{"custom_id": key, "params": self._params(r)} for key, r in requests.items()]
                )
            except anthropic.ContentTooLargeError:
                raise InvalidInput("the batch is too large for claude; submit fewer requests") from None
            return _string(batch.id)

    def results(self, batch_id: str) -> dict[str, Reply | None] | None:
        batches = self._client.messages.batches
        with _explained():
            try:
                batch = batches.retrieve(batch_id)
                if _string(batch.processing_status) != "ended":
                    return None
                return {
                    line.custom_id: _reply(line.result.message.to_dict(mode="json", warnings=False))
                    if line.result.type == "succeeded"
                    else None
                    for line in (batches.results(batch_id) if batch.results_url else ())
                }
            except anthropic.NotFoundError:
                return {}

    def close(self) -> None:
        self._client.close()

    def _params(self, request: Request) -> MessageCreateParamsNonStreaming:
        params: Block = {
            "model": self.name,
            "max_tokens": request.max_tokens + THINKING_ROOM if request.max_tokens else MAX_TOKENS,
            "messages": _messages(request.turns),
        }
        if self._takes_effort:
            params["output_config"] = {"effort": request.effort}
            if request.show_thinking:
                params["thinking"] = {"type": "adaptive", "display": "summarized"}
        if request.system:
            params["system"] = [{"type": "text", "text": request.system, **_CACHED}]  # caches the tools too
        if request.tools:
            params["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                | ({"strict": True} if tool.strict else {})
                for tool in request.tools
            ]
        return cast(MessageCreateParamsNonStreaming, params)


def _messages(turns: tuple[Turn, ...]) -> list[Block]:
    messages: list[Block] = []
    for turn in turns:
        role, blocks = "user" if isinstance(turn, UserTurn) else "assistant", _blocks(turn)
        if messages and messages[-1]["role"] == role:  # a paused reply and its continuation are one turn
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})
    # Writing to the cache costs extra, so a first turn, which is usually the last, is left out of it.
    if len(messages) > 1 and messages[-1]["role"] == "user":
        messages[-1]["content"][-1].update(_CACHED)
    return messages


def _blocks(turn: Turn) -> list[Block]:
    text: list[Block] = [{"type": "text", "text": turn.text}] if turn.text.strip() else []
    if isinstance(turn, UserTurn):
        results: list[Block] = [
            {"type": "tool_result", "tool_use_id": r.tool_use_id, "content": r.text, "is_error": r.is_error}
            for r in turn.results
        ]
        return results + text
    if isinstance(turn.native, list):
        # The API can send a blank text block, and refuses to take one back.
        return [b for b in cast(list[Block], turn.native) if b["type"] != "text" or b["text"].strip()]
    return text + [{"type": "tool_use", "id": u.id, "name": u.name, "input": u.arguments} for u in turn.tool_uses]


def _reply(message: Any) -> Reply:
    blocks, usage = message["content"], message.get("usage") or {}
    uses = tuple(
        ToolUse(_string(block["id"]), _string(block["name"]), block.get("input"))
        for block in blocks
        if block["type"] == "tool_use"
    )
    stop = _STOPS.get(message.get("stop_reason"), Stop.MALFORMED)
    return Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        tool_uses=uses,
        stop=Stop.MALFORMED if stop is Stop.TOOL_USE and not uses else stop,
        usage=Usage(
            input_tokens=usage.get("input_tokens") or 0,
            output_tokens=usage.get("output_tokens") or 0,
            cache_read_tokens=usage.get("cache_read_input_tokens") or 0,
            cache_write_tokens=usage.get("cache_creation_input_tokens") or 0,
        ),
        thinking="".join(block.get("thinking") or "" for block in blocks if block["type"] == "thinking"),
        native=blocks,
    )


def _string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("not a string")
    return value


def _rejection(error: anthropic.APIStatusError) -> Rejection:
    return Rejection(PROVIDER, error.status_code, error.body, error.response.headers)


@contextmanager
def _explained(tools: Sequence[Tool] = ()) -> Iterator[None]:
    """Causes are cut off, because a traceback would print the server's words."""
    try:
        yield
    except anthropic.APIStatusError as error:
        raise _rejection(error).error(tools) from None
    except (anthropic.APITimeoutError, httpx2.TimeoutException):
        raise timed_out(PROVIDER) from None
    except (anthropic.APIConnectionError, httpx2.HTTPError):  # the SDK doesn't wrap errors in a stream
        raise unreachable(PROVIDER) from None
    except (anthropic.AnthropicError, ValueError, LookupError, TypeError, AttributeError):
        raise unreadable(PROVIDER) from None
