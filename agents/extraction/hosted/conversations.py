"""Which of a window's messages a model reads together, and whether they are worth a call."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache
from importlib.resources import files

from retold.agents.extraction.window import UNSHARED_CHATS, Message, Window

_LONGEST_CHATTER = 60
_SLOW_ANSWER = timedelta(hours=1)
_MARKS = re.compile(r"[\s.,!?¡¿…:;()\ufe0f\U0001f3fb-\U0001f3ff]+")
_QUESTION = re.compile("[?？؟;\u037e՞፧]")


def conversations(window: Window) -> list[Window]:
    """The whole window, or in an unshared chat a part for each person, with the replies that are surely to them."""
    said = (*window.replied_to.values(), *window.earlier, *window.messages)
    people = {sender.id for sender in (*window.roster, *(message.sender for message in said)) if sender.role == "user"}
    if window.chat not in UNSHARED_CHATS or len(people) < 2:
        return [window]
    owners = {message.id: message.sender.id for message in said if message.sender.role == "user"}
    recent = (*window.earlier, *window.messages)
    for at, message in enumerate(recent):
        if message.sender.role != "user" and (owner := _answered(message, recent[:at], owners)):
            owners[message.id] = owner
    parts: dict[str, list[Message]] = defaultdict(list)
    for message in window.messages:
        parts[owners.get(message.id, "")].append(message)
    return [
        replace(
            window,
            messages=tuple(messages),
            earlier=tuple(message for message in window.earlier if owners.get(message.id) == owner),
            replied_to={key: message for key, message in window.replied_to.items() if owners.get(key) == owner},
            roster=(),
        )
        for owner, messages in parts.items()
    ]


def _answered(reply: Message, before: Sequence[Message], owners: dict[str, str]) -> str | None:
    """With no `reply_to`, it may be a slow answer to anyone who wrote shortly before."""
    if reply.reply_to:
        return owners.get(reply.reply_to)
    near = {m.sender.id for m in before if m.sender.role == "user" and reply.sent_at - m.sent_at < _SLOW_ANSWER}
    return near.pop() if len(near) == 1 and before[-1].sender.role == "user" else None


def evidence(window: Window) -> list[Message]:
    """The new messages that a claim could quote."""
    roles = {"user", *(role for predicate in window.ontology.predicates.values() for role in predicate.evidence)}
    return [message for message in window.messages if message.sender.role in roles and message.text.strip()]


def is_worth_reading(window: Window) -> bool:
    """False if all is listed chatter that answers nothing. Any word that is not listed, in any language, is read."""
    said, quotable = (*window.earlier, *window.messages), {message.id for message in evidence(window)}
    by_id = {**window.replied_to, **{message.id: message for message in said}}
    for at, message in enumerate(said):
        if message.id in quotable:
            target = by_id.get(message.reply_to or "")
            if not _is_chatter(message) or _may_answer(message, (*said[:at], *filter(None, [target]))):
                return True
    return False


def _may_answer(message: Message, before: Sequence[Message]) -> bool:
    """A filler can answer the question before it. An acknowledgement can accept all since its sender's last."""
    is_filler = _is_chatter(message, "fillers")
    for other in reversed(before):
        is_own = other.sender.id == message.sender.id
        if not (is_own or _is_chatter(other)):
            return not is_filler or bool(_QUESTION.search(other.text))
        if is_own and (is_filler or _is_chatter(other)) and not _is_chatter(other, "fillers"):
            return False
    return False


def _is_chatter(message: Message, *kinds: str) -> bool:
    if message.attachments or len(message.text) > _LONGEST_CHATTER:
        return False
    text = _MARKS.sub(" ", re.sub("['’]", "", message.text.casefold())).strip()
    text = re.sub(r"(?<=\w)(?=[^\w ])|(?<=[^\w ])(?=\w)", " ", text)
    return bool(_phrases(*kinds or ("fillers", "acknowledgements")).fullmatch(text))


@cache
def _phrases(*kinds: str) -> re.Pattern[str]:
    lists = [tomllib.loads(file.read_text("utf-8")) for file in files(__package__).joinpath("chatter").iterdir()]
    phrases = "|".join(sorted(phrase for listed in lists for kind in kinds for phrase in listed[kind]))
    return re.compile(rf"(?:(?<!\w)(?:{phrases})(?!\w) ?)*")
