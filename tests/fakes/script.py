"""What a fake model server is asked, and what it can be told to answer, for either provider."""

import json
import re
from dataclasses import dataclass, field
from hashlib import blake2b

_NEW_MESSAGE = re.compile(r'^(m\d+) (e\d+) ("(?:[^"\\]|\\.)*")(?: \[((?:[^\]"]|"(?:[^"\\]|\\.)*")*)\])?: (".*")$', re.M)


@dataclass(frozen=True)
class Shown:
    """A new message of an extraction prompt."""

    ref: str
    sender: str
    name: str
    notes: str
    text: str


@dataclass(frozen=True)
class Asked:
    """One request. `results` are the (text, is_error) pairs of its last turn; `turn` counts from 0."""

    body: dict
    system: str
    prompt: str
    results: list
    turn: int
    characters: int

    @property
    def messages(self):
        return [
            Shown(ref, sender, json.loads(name), notes, json.loads(text))
            for ref, sender, name, notes, text in _NEW_MESSAGE.findall(self.prompt)
        ]


@dataclass(frozen=True)
class Answer:
    """`calls` are (tool, arguments) pairs. `stop` is one of Anthropic's stop reasons, for both servers."""

    calls: list = field(default_factory=list)
    text: str = ""
    stop: str | None = None
    thinking: str = ""
    thinks_for: int = 0  # tokens, which count against the limit on output

    def within(self, limit):
        return Answer(stop="max_tokens", thinks_for=limit) if limit and self.thinks_for >= limit else self


@dataclass(frozen=True)
class Failure:
    status: int
    message: str = "scripted failure"
    code: str | None = None
    retry_after: object = None


@dataclass(frozen=True)
class Garbage:
    """A body of any bytes, with status 200."""

    body: bytes = b"<html>not a reply</html>"


@dataclass(frozen=True)
class Slow:
    seconds: float
    then: object = field(default_factory=Answer)


@dataclass(frozen=True)
class Hangup:
    """Closes the connection with no answer."""


def call(tool, /, **arguments):
    return tool, arguments


def nothing(asked):
    return Answer(text="none")


def record(*findings, people=()):
    return call("record", findings=list(findings), **({"people": list(people)} if people else {}))


def finding(kind, quote, message=None, who=None, guess=None, **entry):
    """With one entry in the list `kind`: facts, items or relations."""
    shared = {"message": message, "quote": quote, "who": who, "guess": guess}
    return {key: value for key, value in shared.items() if value is not None} | {kind: [entry]}


def one_fact_each(asked):
    """Gives each person's message a `likes` fact on its sender. Messages that differ get different values."""
    return _for_each(asked, lambda text: {"facts": [{"predicate": "likes", "value": value_for(text)}]})


def a_fact_or_an_item_each(asked):
    """As `one_fact_each`, but every other text or so gives an event or an open plan."""

    def entries(text):
        if (kind := len(text) % 4) < 2:
            return {"facts": [{"predicate": "likes", "value": value_for(text)}]}
        return {"items": [{"predicate": ("event", "plan")[kind - 2], "text": text.strip()[:50]}]}

    return _for_each(asked, entries)


def _for_each(asked, entries):
    findings = [
        {"message": message.ref, "quote": message.text.strip()[:60], **entries(message.text)}
        for message in asked.messages
        if message.text.strip() and not message.notes.startswith(("assistant", "system"))
        if "forward" not in message.notes
    ]
    return Answer([record(*findings)]) if findings and not asked.turn else nothing(asked)


def value_for(text):
    return f"topic {blake2b(text.encode(), digest_size=6).hexdigest()}"
