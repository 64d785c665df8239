"""OpenAI's Responses API, for the models that take tools nowhere else. Nothing is stored at the provider."""

from typing import Any

import orjson

from retold.agents.models.interface import THINKING_ROOM, Reply, Request, Stop, ToolUse, Turn, UserTurn
from retold.schemas.usage import Usage

_CUT_SHORT = {"max_output_tokens": Stop.MAX_TOKENS, "content_filter": Stop.REFUSAL}


def params(model: str, request: Request, *, reasons: bool) -> dict[str, Any]:
    items = [item for turn in request.turns for item in _items(turn)]
    sent: dict[str, Any] = {"model": model, "instructions": request.system, "input": items, "store": False}
    if reasons:
        sent |= {"reasoning": {"effort": request.effort}, "include": ["reasoning.encrypted_content"]}
    if request.max_tokens:
        sent["max_output_tokens"] = request.max_tokens + THINKING_ROOM
    if request.tools:  # strict is the default here, and would make every optional argument required
        sent["tools"] = [
            {"type": "function", "name": tool.name, "description": tool.description}
            | {"parameters": tool.schema, "strict": False}
            for tool in request.tools
        ]
    return sent


def _items(turn: Turn) -> list[Any]:
    if isinstance(turn, UserTurn):
        results = [
            {"type": "function_call_output", "call_id": r.tool_use_id, "output": "Error: " * r.is_error + r.text}
            for r in turn.results
        ]
        return results + ([{"role": "user", "content": turn.text}] if turn.text else [])
    if isinstance(turn.native, list):
        return turn.native
    calls = [
        {"type": "function_call", "call_id": u.id, "name": u.name, "arguments": orjson.dumps(u.arguments).decode()}
        for u in turn.tool_uses
    ]
    return ([{"role": "assistant", "content": turn.text}] if turn.text else []) + calls


def reply(response: Any) -> Reply:
    output, usage = response["output"], response.get("usage") or {}
    parts = [part for item in output if item["type"] == "message" for part in item["content"]]
    summaries = [part["text"] for item in output if item["type"] == "reasoning" for part in item.get("summary") or ()]
    try:
        uses = tuple(
            ToolUse(str(item["call_id"]), str(item["name"]), orjson.loads(item["arguments"] or "{}"))
            for item in output
            if item["type"] == "function_call"
        )
        stop = Stop.TOOL_USE if uses else Stop.END_TURN
    except orjson.JSONDecodeError:
        uses, stop = (), Stop.MALFORMED
    if any(part["type"] == "refusal" for part in parts):
        stop = Stop.REFUSAL
    elif response["status"] != "completed":
        stop = _CUT_SHORT.get((response.get("incomplete_details") or {}).get("reason", ""), Stop.MALFORMED)
    details = usage.get("input_tokens_details") or {}
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    return Reply(
        text="".join(part["text"] for part in parts if part["type"] == "output_text"),
        tool_uses=uses,
        stop=stop,
        usage=Usage(
            input_tokens=max((usage.get("input_tokens") or 0) - read - written, 0),
            output_tokens=usage.get("output_tokens") or 0,
            cache_read_tokens=read,
            cache_write_tokens=written,
        ),
        thinking="\n\n".join(summaries),
        native=output,
    )
