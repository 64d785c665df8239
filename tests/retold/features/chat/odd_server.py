"""An MCP server of the handshake era, written on the wire's level, so that it can do what the SDK would not let it."""

import json
import os
import sys
import time
from pathlib import Path

SCHEMA = {"type": "object"}
ODD_ARGUMENTS = {
    "$filter": {"type": "string", "maxLength": 2000, "pattern": r"\S"},
    "ids": {"type": "array", "required": True},
    "page": {"$ref": "other.json#/page"},
}
TOOLS = [
    *({"name": name, "inputSchema": SCHEMA} for name in ("give", "note", "hang", "die", "pid", "environment")),
    {"name": "search_papers", "inputSchema": SCHEMA},
    {"name": "die_once", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}},
    {"name": "a tool/with.a.name" + "-long" * 20, "inputSchema": SCHEMA | {"oneOf": [{"properties": {"x": {}}}]}},
    {"name": "echo", "inputSchema": SCHEMA | {"properties": ODD_ARGUMENTS}},
]


def text(value):
    return {"content": [{"type": "text", "text": str(value)}]}


def call(name, arguments):
    if file := arguments.get("file"):  # each call leaves a line there
        with Path(file).open("a") as notes:
            print(name, os.getpid(), file=notes)
    match name:
        case "give":
            return arguments["result"]
        case "echo":
            return text(json.dumps(arguments))
        case "hang":
            time.sleep(arguments.get("seconds", 120))
        case "die":
            os._exit(1)
        case "die_once" if len(Path(file).read_text().splitlines()) == 1:
            os._exit(1)
        case "pid":
            return text(os.getpid())
        case "environment":
            return text(json.dumps(dict(os.environ)))
    return text(f"{name} worked" * arguments.get("times", 1))


for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    match request.get("method"):
        case "initialize":
            us = {"name": "odd", "version": "1"}
            answer = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": us}}
        case "tools/list":
            answer = {
                "result": {"tools": TOOLS[4:]} if params.get("cursor") else {"tools": TOOLS[:4], "nextCursor": "4"}
            }
        case "tools/call":
            answer = {"result": call(params["name"], params.get("arguments", {}))}
        case _:
            answer = {"error": {"code": -32601, "message": "no such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
