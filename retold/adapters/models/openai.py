"""OpenAI, and any server that speaks its Chat Completions API."""

from typing import Any, Literal

import openai
import orjson

from retold.adapters.models import openai_responses
from retold.agents.models.failures import Rejection, timed_out, unreachable, unreadable
from retold.agents.models.interface import THINKING_ROOM, Reply, Request, Stop, ToolUse, Turn, UserTurn
from retold.schemas.usage import Usage

PROVIDER = "openai"
_CUT_SHORT = {"length": Stop.MAX_TOKENS, "content_filter": Stop.REFUSAL}
_FINISHED = ("stop", "tool_calls", "eos", None)

Message = dict[str, Any]
_Feature = Literal["completions", "responses", "effort", "limit"]


class OpenAIModel:
    provider = PROVIDER

    def __init__(self, name: str, *, url: str | None, api_key: str, timeout: float) -> None:
        self.name = name
        self._client = openai.OpenAI(api_key=api_key, base_url=url, timeout=timeout, max_retries=0)
        self._refused: set[_Feature] = set()

    def complete(self, request: Request) -> Reply:
        # Causes are cut off, because a traceback would print the server's words.
        refused = frozenset(self._refused)
        on_responses = "completions" in refused and "responses" not in refused
        try:
            if on_responses:
                sent = openai_responses.params(self.name, request, reasons="effort" not in refused)
                body = self._client.responses.with_raw_response.create(**sent).http_response.content
            else:
                sent = self._params(request, refused)
                body = self._client.chat.completions.with_raw_response.create(**sent).http_response.content
        except openai.APIStatusError as error:
            rejection = Rejection(PROVIDER, error.status_code, error.body, error.response.headers)
            if (feature := _refused_feature(rejection, sent)) and feature not in refused:
                self._refused.add(feature)
                return self.complete(request)
            if stop := rejection.stop():
                return Reply(stop=stop)
            raise rejection.error(request.tools) from None
        except openai.APITimeoutError:
            raise timed_out(PROVIDER) from None
        except openai.APIConnectionError:
            raise unreachable(PROVIDER) from None
        try:
            answer = orjson.loads(body)
            return openai_responses.reply(answer) if on_responses else _reply(answer, len(request.turns))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise unreadable(PROVIDER) from None

    def close(self) -> None:
        self._client.close()

    def _params(self, request: Request, refused: frozenset[_Feature]) -> dict[str, Any]:
        messages = [{"role": "system", "content": request.system}] if request.system else []
        messages += [message for turn in request.turns for message in _messages(turn)]
        params: dict[str, Any] = {"model": self.name, "messages": messages}
        if request.max_tokens and "limit" not in refused:  # no default: a small context rejects a limit above it
            params["max_completion_tokens"] = request.max_tokens + THINKING_ROOM
        if request.tools:  # never strict, which here would make every optional argument required
            params["tools"] = [
                {
                    "type": "function",
                    "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema},
                }
                for tool in request.tools
            ]
            if "completions" in refused:  # and the server has no Responses API
                params["reasoning_effort"] = "none"
        elif "effort" not in refused:  # with tools, OpenAI's models take none on this API
            params["reasoning_effort"] = request.effort
        return params


def _refused_feature(rejection: Rejection, sent: dict[str, Any]) -> _Feature | None:
    """What to do without in another try. Models differ in what they take, and no list of them stays true."""
    if "input" in sent:
        if rejection.status in (404, 405):
            return "responses"
        return "effort" if rejection.objects_to("reasoning") else None
    if rejection.objects_to("v1/responses|reasoning_effort" if "tools" in sent else "v1/responses"):
        return "completions"
    if "reasoning_effort" in sent and rejection.objects_to("reasoning|thinking"):
        return "effort"
    too_long = rejection.stop() is Stop.CONTEXT_EXCEEDED or rejection.objects_to("max_(completion_)?tokens")
    return "limit" if too_long and "max_completion_tokens" in sent else None


def _messages(turn: Turn) -> list[Message]:
    if isinstance(turn, UserTurn):
        results = [
            {"role": "tool", "tool_call_id": r.tool_use_id, "content": f"Error: {r.text}" if r.is_error else r.text}
            for r in turn.results
        ]
        return results + ([{"role": "user", "content": turn.text}] if turn.text else [])
    if isinstance(turn.native, dict):
        return [turn.native]
    calls = [{"id": use.id, "type": "function", "function": _function(use)} for use in turn.tool_uses]
    return [{"role": "assistant", "content": turn.text} | ({"tool_calls": calls} if calls else {})]


def _function(use: ToolUse) -> Message:
    return {"name": use.name, "arguments": orjson.dumps(use.arguments).decode()}


def _reply(completion: Any, turn: int) -> Reply:
    choice = completion["choices"][0]
    message, finish = choice["message"], choice.get("finish_reason")
    uses = _tool_uses(message.get("tool_calls") or [], turn)
    if message.get("refusal"):
        stop = Stop.REFUSAL
    elif finish in _CUT_SHORT:
        stop = _CUT_SHORT[finish]
    elif uses is None or finish not in _FINISHED or (finish == "tool_calls" and not uses):
        stop = Stop.MALFORMED
    else:
        stop = Stop.TOOL_USE if uses else Stop.END_TURN  # some servers say `stop` after tool calls
    content = message.get("content") or ""
    kept = {key: value for key, value in message.items() if value and key != "annotations"}
    return Reply(
        text=content if isinstance(content, str) else "".join(part.get("text", "") for part in content),
        tool_uses=uses or (),
        stop=stop,
        usage=_usage(completion.get("usage") or {}),
        thinking=str(message.get("reasoning_content") or message.get("reasoning") or ""),
        native=kept | {"role": "assistant", "content": content},
    )


def _tool_uses(calls: list[Message], turn: int) -> tuple[ToolUse, ...] | None:
    """None if any arguments are not JSON. Mends, in place, what a server would not take back."""
    uses: dict[str, ToolUse] = {}
    for index, call in enumerate(calls):
        if not call.get("id") or call["id"] in uses:
            call["id"] = f"call_{turn}_{index}"
        function = call["function"]
        if not isinstance(function.get("arguments"), str) or not function["arguments"]:
            function["arguments"] = orjson.dumps(function.get("arguments") or {}).decode()
        try:
            arguments = orjson.loads(function["arguments"])
        except orjson.JSONDecodeError:
            return None
        uses[call["id"]] = ToolUse(str(call["id"]), str(function["name"]), arguments)
    return tuple(uses.values())


def _usage(usage: Message) -> Usage:
    details = usage.get("prompt_tokens_details") or {}
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    return Usage(
        input_tokens=max((usage.get("prompt_tokens") or 0) - read - written, 0),
        output_tokens=usage.get("completion_tokens") or 0,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
