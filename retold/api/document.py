"""Adds to FastAPI's OpenAPI document what the guard and the error handlers do outside its sight."""

from typing import Any

from pydantic.json_schema import models_json_schema

from retold.api.problems import MEDIA_TYPE
from retold.schemas.inbound import INBOUND_TYPES
from retold.schemas.problems import Problem

_SCHEMAS = "#/components/schemas/"


def completed(document: dict[str, Any]) -> dict[str, Any]:
    components = document["components"]
    schemas = components["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)

    inbound = list(dict.fromkeys(INBOUND_TYPES.values()))
    refs, found = models_json_schema(
        [(each, "validation") for each in inbound], ref_template=_SCHEMAS + "Inbound{model}"
    )
    schemas |= {f"Inbound{name}": schema for name, schema in found["$defs"].items()}
    schemas |= {"InboundEvent": {"anyOf": list(refs.values())}, "Problem": Problem.model_json_schema()}

    problem = {"description": "An error", "content": {MEDIA_TYPE: {"schema": {"$ref": _SCHEMAS + "Problem"}}}}
    for path in document["paths"].values():
        for route in path.values():
            route["responses"].pop("422", None)
            route["responses"] |= {"4XX": problem, "503": problem}
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer", "description": "See `retold keys`"}}
    document["security"] = [{"key": []}]
    return document
