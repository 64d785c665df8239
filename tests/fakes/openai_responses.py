"""OpenAI's Responses API, as the fake server speaks it."""

import orjson

from tests.fakes.schema_rules import openai_fault
from tests.fakes.script import Asked
from tests.fakes.server import require, size

_FIELDS = {"model", "instructions", "input", "tools", "store", "include", "reasoning", "max_output_tokens"}


def asked_by(body):
    require(not body.keys() - _FIELDS, f"unknown parameters: {sorted(body.keys() - _FIELDS)}")
    for tool in body.get("tools", ()):
        require(tool.get("name") and tool.get("strict") is False and not openai_fault(tool["parameters"]), "bad tool")
    items = body["input"]
    calls, outputs = ([i for i in items if i.get("type") == kind] for kind in ("function_call", "function_call_output"))
    require([i["call_id"] for i in calls] == [i["call_id"] for i in outputs], "each function call needs its output")
    thoughts = [item for item in items if item.get("type") == "reasoning"]
    require(thoughts or not any("id" in call for call in calls), "a function call came without its required item")
    require(all(item.get("encrypted_content") for item in thoughts), "items are not kept when store is false")
    results = [(item["output"].removeprefix("Error: "), item["output"].startswith("Error: ")) for item in outputs]
    return Asked(body, body["instructions"], items[0]["content"], results, len(thoughts), size(body))


def response(asked, answer, next_id):
    answer = answer.within(asked.body.get("max_output_tokens"))
    sealed = "sealed" if "reasoning.encrypted_content" in asked.body.get("include", ()) else None
    output = [{"type": "reasoning", "id": next_id("rs"), "summary": [], "encrypted_content": sealed}]
    if answer.text:
        output.append(
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer.text}]}
        )
    for name, arguments in answer.calls:
        text = arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
        ids = {"id": next_id("fc"), "call_id": next_id("call")}
        output.append({"type": "function_call", "name": name, "arguments": text} | ids)
    cut = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}.get(answer.stop)
    return {
        "status": "incomplete" if cut else "completed",
        "incomplete_details": cut and {"reason": cut},
        "output": output,
        "usage": {"input_tokens": asked.characters // 4, "output_tokens": size(output) // 4 + answer.thinks_for},
    }
