"""OpenAI's Chat Completions API on loopback."""

from itertools import takewhile

import orjson

from tests.fakes import openai_responses
from tests.fakes.anthropic_rules import NAME
from tests.fakes.schema_rules import openai_fault
from tests.fakes.script import Answer, Asked, Failure
from tests.fakes.server import FakeServer, require, size

_FIELDS = {"model", "messages", "tools", "tool_choice", "max_completion_tokens", "reasoning_effort"}
_FINISHES = {"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length", "refusal": "content_filter"}


class FakeOpenAI(FakeServer):
    """Arguments given as a string are sent as they are. With `keyless`, any key will do, as on Ollama.

    Like OpenAI's current models, it takes no effort beside tools. With `reasons`, it thinks by default, so it takes
    tools only with reasoning off; with `reasons="always"`, only on the Responses API, which it has with `responses`.
    `refuses` are parameters that it does not know.
    """

    provider = "openai"
    path = "/v1"

    def __init__(self, *script, keyless=False, reasons=False, responses=False, refuses=(), **options):
        super().__init__(*script, **options)
        self._keyless, self._reasons, self._cached = keyless, reasons, set()
        self._responses, self._refuses, self.authorization = responses, refuses, None

    def route(self, method, path, headers, body):
        self.authorization = headers.get("authorization")
        if not self._keyless and self.authorization != f"Bearer {self.key}":
            return Failure(401, f"Incorrect API key provided: {self.authorization}", "invalid_api_key")
        if (method, path) == ("POST", "/v1/responses") and self._responses:
            answer = self.step_for(asked := openai_responses.asked_by(body))
            return openai_responses.response(asked, answer, self.next_id) if isinstance(answer, Answer) else answer
        if (method, path) != ("POST", "/v1/chat/completions"):
            return Failure(404, "not found")
        _check_request(body)
        effort = body.get("reasoning_effort", "medium" if self._reasons else "none")
        if unknown := [name for name in self._refuses if name in body]:
            return Failure(400, f"Unsupported parameter: {unknown[0]}")
        if effort == "none" and self._reasons == "always":
            return Failure(400, "reasoning_effort does not support 'none' with this model")
        if body.get("tools") and effort != "none":
            return Failure(400, "Function tools with reasoning_effort are not supported; use /v1/responses")
        messages = body["messages"]
        results = [
            m["content"]
            for m in takewhile(lambda m: m["role"] != "assistant", reversed(messages))
            if m["role"] == "tool"
        ]
        asked = Asked(
            body=body,
            system="".join(message["content"] for message in messages if message["role"] == "system"),
            prompt=next((message["content"] for message in messages if message["role"] == "user"), ""),
            results=[(text.removeprefix("Error: "), text.startswith("Error: ")) for text in reversed(results)],
            turn=sum(message["role"] == "assistant" for message in messages),
            characters=size(body),
        )
        answer = self.step_for(asked)
        return self._completion(asked, answer) if isinstance(answer, Answer) else answer

    def error_body(self, failure):
        kind = "invalid_request_error" if failure.status < 500 else "server_error"
        param = "reasoning_effort" if "reasoning_effort" in failure.message else None
        return {"error": {"message": failure.message, "type": kind, "param": param, "code": failure.code}}

    def _completion(self, asked, answer):
        answer = answer.within(asked.body.get("max_completion_tokens"))
        message = {"role": "assistant", "content": answer.text or None, "refusal": None, "annotations": []}
        if answer.thinking:
            message["reasoning_content"] = answer.thinking
        if answer.calls:
            message["tool_calls"] = [self._tool_call(*call) for call in answer.calls]
        stop = answer.stop or ("tool_use" if answer.calls else "end_turn")
        prompt, output = asked.characters // 4, size(message) // 4 + answer.thinks_for
        cached = len(asked.system) // 4 if asked.system in self._cached else 0
        self._cached.add(asked.system)
        return {
            "id": self.next_id("chatcmpl"),
            "object": "chat.completion",
            "created": 0,
            "model": asked.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": _FINISHES.get(stop, stop)}],
            "usage": {
                "prompt_tokens": prompt,
                "completion_tokens": output,
                "total_tokens": prompt + output,
                "prompt_tokens_details": {"cached_tokens": cached},
            },
        }

    def _tool_call(self, name, arguments):
        text = arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
        return {"id": self.next_id("call"), "type": "function", "function": {"name": name, "arguments": text}}


def _check_request(body):
    require(not body.pop("stream", False), "this server does not stream")
    require(not body.keys() - _FIELDS, f"unsupported parameters: {sorted(body.keys() - _FIELDS)}")
    require(body.get("model") and body.get("messages"), "model and messages are required")
    require(body.get("tools") != [], "tools must not be empty")
    for index, tool in enumerate(body.get("tools", ())):
        function = tool.get("function", {})
        schema = function.get("parameters", {})
        require(tool.get("type") == "function" and NAME.fullmatch(function.get("name", "")), "bad tool")
        require(schema.get("type") == "object", "parameters must be an object schema")
        require(not (fault := openai_fault(schema)), f"tools[{index}].function.parameters: {fault}")
        if function.get("strict"):
            require(schema.get("additionalProperties") is False, "additionalProperties must be false")
            require(set(schema.get("required", ())) == set(schema["properties"]), "strict requires every key")
    waiting = []
    for message in body["messages"]:
        require(message["role"] in ("system", "developer", "user", "assistant", "tool"), "unknown role")
        if message["role"] == "tool":
            require(message.get("tool_call_id") in waiting, "a tool message must answer a tool call")
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, "each tool call needs a tool message")
        require(message.get("tool_calls") != [], "tool_calls must not be empty")
        calls = message.get("tool_calls", ())
        require(calls or isinstance(message.get("content"), str), "content is required")
        require(all(isinstance(call["function"]["arguments"], str) for call in calls), "arguments is a string")
        waiting = [call["id"] for call in calls]
    require(not waiting, "each tool call needs a tool message")
