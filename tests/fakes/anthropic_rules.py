"""The rules by which Anthropic's Messages API rejects a request."""

import re

from tests.fakes.schema_rules import anthropic_fault
from tests.fakes.server import require

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_FIELDS = {
    *("model", "max_tokens", "messages", "system", "tools", "tool_choice", "thinking", "metadata"),
    *("output_config", "stop_sequences", "cache_control", "service_tier"),
}
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_NOT_STRICT = {"oneOf", "not", "minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems"}


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def prefix_of(body, count):
    """What a thinking block after so many messages is signed with. Marks for the cache are no part of it."""

    def bare(blocks):
        return [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks_of(blocks)]

    earlier = [bare(message["content"]) for message in body["messages"][:count]]
    return hash(repr([bare(body.get("system", [])), body.get("tools"), earlier]))


def check_request(body, paused, thoughts, prefixes):
    """`paused` holds the contents that ended in `pause_turn`, `thoughts` the thinking before a tool use, and
    `prefixes` what each signature stands for."""
    if "haiku-4" in str(body.get("model")):
        require("output_config" not in body, "This model does not support the effort parameter")
        require("thinking" not in body, "adaptive thinking is not supported on this model")
    require(body.get("output_config", {}).get("effort", "max") in _EFFORTS, "unknown level")
    require(not body.keys() - _FIELDS, f"extra inputs are not permitted: {sorted(body.keys() - _FIELDS)}")
    require(body.get("model"), "model is required")
    require(isinstance(body.get("max_tokens"), int) and body["max_tokens"] > 0, "max_tokens is required")
    require(body.get("tool_choice", {}).get("type") in (None, "auto", "none"), "tool_choice cannot be forced")
    messages, tools = body.get("messages"), body.get("tools", [])
    require(messages, "at least one message is required")
    _check_tools(tools)
    _check_turns(messages, thoughts)
    for index, message in enumerate(messages):
        for signature in (block["signature"] for block in blocks_of(message["content"]) if "signature" in block):
            require(prefixes.get(signature) == prefix_of(body, index), "the block is bound to a different conversation")
    if messages[-1]["role"] == "assistant":
        last = blocks_of(messages[-1]["content"])
        require(any(last[-len(content) :] == content for content in paused), "prefill is not supported")
    blocks = [*blocks_of(body.get("system", [])), *(b for m in messages for b in blocks_of(m["content"]))]
    require(all(b["text"].strip() for b in blocks if b["type"] == "text"), "text blocks must not be blank")
    marked = [block for block in (body, *tools, *blocks) if "cache_control" in block]
    require(len(marked) <= 4, "at most 4 blocks may have cache_control")
    require(all(b["cache_control"].get("type") == "ephemeral" for b in marked), "cache_control is ephemeral")
    require(all(b.get("type") != "thinking" for b in marked), "thinking cannot have cache_control")


def _check_turns(messages, thoughts):
    waiting, seen = [], set()
    for index, message in enumerate(messages):
        require(message["role"] == ("user", "assistant")[index % 2], "roles must alternate, from user")
        blocks = blocks_of(message["content"])
        require(blocks, "content must not be empty")
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(sorted(answered) == sorted(waiting), "each tool_use needs one tool_result in the next message")
        require(all(b["type"] == "tool_result" for b in blocks[: len(answered)]), "tool_result comes first")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        require(seen.isdisjoint(waiting) and len(set(waiting)) == len(waiting), "tool_use ids must be unique")
        require(all(thoughts[key] in blocks for key in waiting if key in thoughts), "thinking must be intact")
        seen.update(waiting)
    require(not waiting, "each tool_use needs one tool_result in the next message")


def _check_tools(tools):
    names = [tool.get("name", "") for tool in tools]
    require(all(map(NAME.fullmatch, names)) and len(set(names)) == len(names), "bad or repeated tool name")
    require(all(t.get("input_schema", {}).get("type") == "object" for t in tools), "input_schema is an object")
    for index, tool in enumerate(tools):
        require(not (fault := anthropic_fault(tool["input_schema"])), f"tools.{index}.custom.input_schema: {fault}")
    strict = [tool["input_schema"] for tool in tools if tool.get("strict")]
    optional = unions = 0
    for schema in (part for root in strict for part in _parts(root)):
        require(not schema.keys() & _NOT_STRICT and schema.get("minItems", 0) <= 1, "not supported when strict")
        if schema.get("type") == "object":
            require(schema.get("additionalProperties") is False, "additionalProperties must be false")
            optional += len(schema.get("properties", {}).keys() - set(schema.get("required", ())))
        unions += "anyOf" in schema or isinstance(schema.get("type"), list)
    require(len(strict) <= 20 and optional <= 24 and unions <= 16, "the strict schemas are too complex")


def _parts(schema):
    yield schema
    items = [schema["items"]] if "items" in schema else []
    for part in (*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *items):
        yield from _parts(part)
