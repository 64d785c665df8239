"""Lets a name in a route's path hold any character."""

import re
from urllib.parse import quote, unquote

from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Scope

_BREAKS_A_STEP = re.compile(rb"%2F|%0A", re.IGNORECASE)


class EscapedRoute(APIRoute):
    """The server unescapes a path before it is matched, which would make two steps of `user%2F42`."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if not _BREAKS_A_STEP.search(raw := scope.get("raw_path") or b""):
            return super().matches(scope)
        path = "/".join(quote(unquote(step), "") for step in raw.split(b"/"))
        match, child = super().matches({**scope, "path": path})
        if match is not Match.NONE:
            child["path_params"] = {name: unquote(each) for name, each in child["path_params"].items()}
        return match, child
