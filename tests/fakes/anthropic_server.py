"""Anthropic's Messages and Message Batches APIs on loopback."""

import orjson

from tests.fakes.anthropic_rules import NAME, blocks_of, check_request, prefix_of
from tests.fakes.script import Answer, Asked, Failure, Garbage
from tests.fakes.server import FakeServer, require, size

_BATCHES = "/v1/messages/batches"
_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class FakeAnthropic(FakeServer):
    """A batch's requests take steps of the script when it is submitted; a Hangup makes one expire.

    Batches end at once, or stay in progress while `hold_batches` is set. Failures put in `batch_faults`
    answer the next requests to the batch endpoints.
    """

    provider = "claude"

    def __init__(self, *script, hold_batches=False, **options):
        super().__init__(*script, **options)
        self.hold_batches = hold_batches
        self.batches, self.batch_faults = {}, []
        self._paused, self._thoughts, self._prefixes, self._cached = [], {}, {}, set()

    def route(self, method, path, headers, body):
        if self.key not in (headers.get("x-api-key"), headers.get("authorization", "").removeprefix("Bearer ")):
            return Failure(401, "invalid x-api-key")
        require(headers.get("anthropic-version"), "anthropic-version is required")
        if (method, path) == ("POST", "/v1/messages"):
            check_request(body, self._paused, self._thoughts, self._prefixes)
            return self._message(body)
        if path.startswith(_BATCHES) and self.batch_faults:
            return self.batch_faults.pop(0)
        if (method, path) == ("POST", _BATCHES):
            return self._submit(body["requests"])
        batch_id, _, results = path.removeprefix(f"{_BATCHES}/").partition("/")
        if method != "GET" or batch_id not in self.batches:
            return Failure(404, "not found")
        if results:  # the API promises no order
            return Garbage(b"".join(orjson.dumps(line) + b"\n" for line in reversed(self.batches[batch_id])))
        return self._batch(batch_id, ended=not self.hold_batches)

    def error_body(self, failure):
        error = {"type": _ERRORS.get(failure.status, "api_error"), "message": failure.message}
        details = {"details": {"error_code": failure.code}} if failure.code else {}
        return {"type": "error", "error": error | details}

    def _message(self, body):
        messages = body["messages"]
        asked = Asked(
            body=body,
            system="".join(block["text"] for block in blocks_of(body.get("system", []))),
            prompt="".join(block.get("text", "") for block in blocks_of(messages[0]["content"])),
            results=[
                (block.get("content"), block.get("is_error", False))
                for block in blocks_of(messages[-1]["content"])
                if block["type"] == "tool_result"
            ],
            turn=len(messages) // 2,
            characters=size(body),
        )
        answer = self.step_for(asked)
        if not isinstance(answer, Answer):
            return answer
        answer = answer.within(body["max_tokens"])
        content = self._content(answer, body)
        return {
            "id": self.next_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": answer.stop or ("tool_use" if answer.calls else "end_turn"),
            "stop_sequence": None,
            "usage": self._usage(asked) | {"output_tokens": size(content) // 4 + answer.thinks_for},
        }

    def _content(self, answer, body):
        uses = [
            {"type": "tool_use", "id": self.next_id("toolu"), "name": name, "input": arguments}
            for name, arguments in answer.calls
        ]
        content = [{"type": "text", "text": answer.text}, *uses] if answer.text else uses
        if answer.thinking:
            shown = answer.thinking if body.get("thinking", {}).get("display") == "summarized" else ""
            thought = {"type": "thinking", "thinking": shown, "signature": self.next_id("sig")}
            users = len(body["messages"]) - (body["messages"][-1]["role"] == "assistant")  # a paused turn goes on
            self._prefixes[thought["signature"]] = prefix_of(body, users)
            self._thoughts.update((use["id"], thought) for use in uses)
            content = [thought, *content]
        if answer.stop == "pause_turn":
            self._paused.append(content)
        return content

    def _usage(self, asked):
        system = blocks_of(asked.body.get("system", []))
        if not any("cache_control" in block for block in system):
            return {"input_tokens": asked.characters // 4}
        prefix = orjson.dumps([asked.body.get("tools"), system]).decode()
        kind = "cache_read_input_tokens" if prefix in self._cached else "cache_creation_input_tokens"
        self._cached.add(prefix)
        return {"input_tokens": asked.characters // 4 - len(prefix) // 4, kind: len(prefix) // 4}

    def _submit(self, requests):
        keys = [request["custom_id"] for request in requests]
        require(0 < len(keys) <= 100_000, "a batch holds 1 to 100,000 requests")
        require(all(map(NAME.fullmatch, keys)) and len(set(keys)) == len(keys), "bad or repeated custom_id")
        for request in requests:
            check_request(request["params"], self._paused, self._thoughts, self._prefixes)
        batch_id = self.next_id("msgbatch")
        self.batches[batch_id] = [
            {"custom_id": request["custom_id"], "result": self._result(self._message(request["params"]))}
            for request in requests
        ]
        return self._batch(batch_id, ended=False)

    def _result(self, outcome):
        if isinstance(outcome, Failure):
            return {"type": "errored", "error": self.error_body(outcome)}
        return {"type": "succeeded", "message": outcome} if isinstance(outcome, dict) else {"type": "expired"}

    def _batch(self, batch_id, ended):
        kinds = [line["result"]["type"] if ended else "processing" for line in self.batches[batch_id]]
        return {
            "id": batch_id,
            "type": "message_batch",
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": {
                kind: kinds.count(kind) for kind in ("processing", "succeeded", "errored", "canceled", "expired")
            },
            "created_at": "2025-01-01T00:00:00Z",
            "expires_at": "2025-01-02T00:00:00Z",
            "results_url": f"{self.url}{_BATCHES}/{batch_id}/results" if ended else None,
        }
