"""Sorts a provider's errors into those that pass, those the operator must mend, and those of one prompt."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from retold.agents.models.interface import Stop, Tool
from retold.schemas.errors import Misconfigured, RetoldError, Unavailable

MAX_RETRY_AFTER = 120.0
KEY_SETTINGS = {"claude": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}

# Few of these causes have a code that all servers share, so codes and wording are searched together.
_TOO_LONG = re.compile(
    r"prompt is too long|input is too long|context[ _](length|window|size|limit)|maximum model length"
    r"|request_(body_)?too_large|string_above_max_length"
)
_REFUSED = re.compile(r"content[ _](filter|policy)|invalid_prompt")
_GARBLED = re.compile(
    r"tool_use_failed|(error parsing|failed to parse) tool[ _]call|tool[ _]call parsing failed|xml syntax error"
    r"|failed to parse input at pos"
)
_NO_CREDIT = re.compile(r"credit balance|insufficient_quota|billing_|spend_limit|usage limits")
_TOOL_AT = re.compile(r"\btools[.\[](\d+)\]?\.")
_CODE = re.compile(r"[a-z][a-z0-9_.\[\]]{0,63}")


class BadRequest(Misconfigured):
    """The provider turned a request down without a known reason. The cause is a setting, or this one prompt."""


class RefusedTool(BadRequest):
    """The provider does not take one tool's definition."""

    def __init__(self, said: str, tool: str) -> None:
        super().__init__(f"{said}: it does not take the definition of the tool {tool}")
        self.tool = tool


class ServerError(Unavailable):
    """The provider answered 500 without a known reason. The cause is an outage, or this one prompt."""


@dataclass(frozen=True, slots=True)
class Rejection:
    """An HTTP error. The server's own words are searched but never repeated: they may echo a chat or a key."""

    provider: str
    status: int
    body: object
    headers: Mapping[str, str]

    def stop(self) -> Stop | None:
        """How the turn ended, if this prompt is the cause and another could succeed."""
        if self.status == 413:
            return Stop.CONTEXT_EXCEEDED
        if self.status == 500 and self._says(_GARBLED):  # how Ollama and llama.cpp report their model's bad output
            return Stop.MALFORMED
        if self.status in (400, 422):
            causes = (_TOO_LONG, Stop.CONTEXT_EXCEEDED), (_REFUSED, Stop.REFUSAL), (_GARBLED, Stop.MALFORMED)
            return next((stop for pattern, stop in causes if self._says(pattern)), None)
        return None

    def error(self, tools: Sequence[Tool] = ()) -> RetoldError:
        """`tools` are those of the request."""
        said = f"{self.provider} answered {self.status}{self._codes()}"
        if self.status == 402 or (self.status in (400, 403, 429) and self._says(_NO_CREDIT)):
            return Misconfigured(f"{said}: the account is out of credit; add some, or raise its limit")
        if self.status in (408, 409, 429) or self.status >= 499:
            return (ServerError if self.status == 500 else Unavailable)(said, self._retry_after())
        if self.status in (401, 403):
            kind = BadRequest if self.status == 403 else Misconfigured  # a firewall answers 403 to some texts
            return kind(f"{said}: check {KEY_SETTINGS[self.provider]} and what it may use")
        if self.status == 404:
            return Misconfigured(f"{said}: check RETOLD_MODEL and RETOLD_MODEL_URL")
        if (place := _TOOL_AT.search(str(self.body))) and int(place[1]) < len(tools):
            return RefusedTool(said, tools[int(place[1])].name)
        return BadRequest(f"{said}: check that RETOLD_MODEL names a model that can call tools")

    def objects_to(self, parameter: str) -> bool:
        """Whether the request was turned down in words that match this pattern."""
        return self.status in (400, 404, 422) and self._says(re.compile(parameter))

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(str(self.body).lower()))

    def _codes(self) -> str:
        error = self.body.get("error", self.body) if isinstance(self.body, dict) else None
        if not isinstance(error, dict):
            return ""
        details = error.get("details")
        found = [error.get("type"), error.get("code"), error.get("param")]
        found.append(details.get("error_code") if isinstance(details, dict) else None)
        codes = [code for code in found if isinstance(code, str) and _CODE.fullmatch(code)]
        return f" ({', '.join(dict.fromkeys(codes))})" if codes else ""

    def _retry_after(self) -> float | None:
        header, seconds = self.headers.get("retry-after", ""), math.nan
        try:
            seconds = float(header)
        except ValueError:
            with suppress(ValueError):
                seconds = parsedate_to_datetime(header).timestamp() - time.time()
        return None if math.isnan(seconds) else min(max(seconds, 0.0), MAX_RETRY_AFTER)


def timed_out(provider: str) -> Unavailable:
    return Unavailable(f"{provider} did not answer in time; if this lasts, raise RETOLD_MODEL_TIMEOUT")


def unreachable(provider: str) -> Unavailable:
    return Unavailable(f"cannot reach {provider}; if this lasts, check the network and RETOLD_MODEL_URL")


def unreadable(provider: str) -> Unavailable:
    return Unavailable(f"{provider} sent something that is not a reply; if this lasts, check RETOLD_MODEL_URL")
