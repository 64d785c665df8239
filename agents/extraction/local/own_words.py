"""Tells the sender's own words from what they paste, quote, forward, draft or make up."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from retold.agents.extraction.window import LOOKBACK, Message

MAX_CHARACTERS = 50_000
HIDDEN = "¶"
_PAUSE = timedelta(hours=1)  # ends a role play, and the wait for a text that was announced
_LEAD_IN = 300  # characters
_NAME = 3  # words: so short a quotation is a name, and stays

_QUOTED = re.compile(
    r"```[^`]{0,5000}```|\"\"\"[^\"]{0,5000}\"\"\"|`[^`\n]{1,200}`|^[ \t]{0,8}>.*"
    r"|«[^«»]{1,2000}»|[“„][^“”„]{1,2000}[”“]|\"[^\"]{1,2000}\""
    r"|(?<![\w'])['‘](?=\w)(?:[^'‘\n]|(?<=\w)'(?=\w)){12,500}'(?!\w)",
    re.MULTILINE,
)
_SENTENCE = re.compile(r"(?:[^.!?:\n]|[.:](?=[\w/()]))+(?:[.!?:]+|$)", re.MULTILINE)
_LABEL = re.compile(
    r"^[ \t*<-]{0,4}(?P<time>[\[(]?[\d/., -]{0,12}\d:\d\d[\d: apm]{0,6}[\])]?[ -]{0,3})?"
    r"(?P<name>[^\W\d][\w.'-]{0,20}(?: [\w.'-]{1,20}){0,2})"
    r"(?: ?[\[(][^\n\])]{1,25}[\])])?\*{0,2}(?P<sign>[:>]| [-–—])\*{0,2}\s(?P<said>.*)",
    re.MULTILINE,
)


class Borrowed(NamedTuple):
    """Characters that are not the sender's own words, and what they are instead."""

    start: int
    end: int
    kind: str


def own_text(message: Message, earlier: Sequence[Message] = ()) -> str:
    """The text, with each borrowed span blanked behind a `HIDDEN` sign, so that offsets still hold.

    `earlier` are the chat's messages before it, oldest first.
    """
    text = message.text[:MAX_CHARACTERS]
    for start, end, _ in borrowed(message, earlier):
        text = text[:start] + HIDDEN.ljust(end - start) + text[end:]
    return text


def borrowed(message: Message, earlier: Sequence[Message] = ()) -> list[Borrowed]:
    """In order, and none inside another. All of a forward counts as its author's own."""
    if kind := carried_over(message, earlier):
        return [Borrowed(0, min(len(message.text), MAX_CHARACTERS), kind)] if message.text else []
    return _within(_folded(message.text), None if message.forwarded_from else _folded(message.sender.name))


@lru_cache(maxsize=4 * LOOKBACK)
def _within(text: str, sender: str | None) -> list[Borrowed]:
    quotations = [Borrowed(*found.span(), "quotation") for found in _QUOTED.finditer(text) if not _is_name(found[0])]
    text = _QUOTED.sub(lambda found: found[0] if _is_name(found[0]) else HIDDEN.ljust(len(found[0])), text)
    spans: list[Borrowed] = []
    for span in sorted(
        [*quotations, *_mail(text, sender), *_signed(text, sender), *_transcript(text), *_pasted(text), *_made_up(text)]
    ):
        if spans and span.start < spans[-1].end:
            spans[-1] = spans[-1]._replace(end=max(span.end, spans[-1].end))
        elif span.start < span.end:
            spans.append(span)
    return spans


def carried_over(message: Message, earlier: Sequence[Message]) -> str | None:
    """What a whole message is, if it goes on with a role play or is the text that its sender announced."""
    state = _left_open(message, earlier)
    return None if not state or _cue("{real_again}").search(_folded(message.text)) else state


def _left_open(message: Message, earlier: Sequence[Message]) -> str | None:
    later, announced = message, True
    for before in reversed(earlier[-LOOKBACK:]):
        if later.sent_at - before.sent_at > _PAUSE:
            break
        state = _leaves(before.text) if before.sender.role == "user" else None
        if state == "real":
            break
        if state == "role play":
            return state
        if announced and state and before.sender.id == message.sender.id:
            return state
        later, announced = before, announced and before.sender.id != message.sender.id
    return None


@lru_cache(maxsize=4 * LOOKBACK)
def _leaves(text: str) -> str | None:
    """What a message leaves open for the next ones."""
    text = _folded(text)
    opened = _cue("{role_play}").search(text)
    if _cue("{real_again}").search(text, opened.end() if opened else 0):
        return "real"
    if opened:
        return "role play"
    last = _SENTENCE.findall(text[-_LEAD_IN:].rstrip())[-1:]
    awaited = _cue(r"{text_task}|{task} .*{document}|{here_is} .*{document}|{handover}")
    if len(text) > _LEAD_IN or not (last and awaited.search(last[0]) and _hands_over(last[0], apart=False)):
        return None
    return None if any(text[start:].strip() for start, _, _ in _pasted(text)) else "pasted text"


def _mail(text: str, sender: str | None) -> Iterator[Borrowed]:
    """A forward's banner, a mail's header, or a letter that greets the one who sends it."""
    if "\n" not in text and ":" not in text:
        return
    if found := _cue(r"(?m:^)[-_=*\[ \t]{0,40}{mail_start}|(?m:^){mail_field}:.{0,200}\n{mail_field}:").search(text):
        yield Borrowed(found.start(), len(text), "forwarded mail")
    for found in _cue(r"(?m:^){salutation},? (?P<name>\w+)[^\n]{0,25}\n").finditer(text):
        if sender and found["name"] == sender.partition(" ")[0]:
            yield Borrowed(found.start(), len(text), "forwarded mail")


def _signed(text: str, sender: str | None) -> Iterator[Borrowed]:
    """A text that was just spoken of, whose writer gives another name than the sender's."""
    found = sender and _cue(r"{introduces} (?P<name>\w+)").search(text)
    if not (sender and found) or found["name"] in sender:
        return
    before = text[: found.start()]
    if _cue("{document}").search(before) and not _cue("{task}|{yours}").search(before):
        yield Borrowed(found.start(), len(text), "pasted text")


def _transcript(text: str) -> Iterator[Borrowed]:
    """Lines that open with who spoke. A form's fields and "Update:" are no speakers."""
    labels = list(_LABEL.finditer(text)) if ":" in text or "\n" in text else []
    labels = [one for one in labels if one["sign"] in ":>" or (labels[1:] and _cue("{speaker}").fullmatch(one["name"]))]
    turns = [label for label in labels if not _cue("{heading}").fullmatch(label["name"])]
    plain = any(turn["time"] or _cue("{speaker}").fullmatch(turn["name"]) for turn in turns)
    if turns and (plain or (len(labels) > 1 and any(_cue("{personal}").search(turn["said"]) for turn in turns))):
        yield Borrowed(turns[0].start(), len(text), "transcript")


def _pasted(text: str) -> Iterator[Borrowed]:
    """All that follows a lead-in, unless quotation marks show where that ends."""
    if not _cue("{document}|{text_task}|{handover}|{above}|{this}|{says}|:").search(text):
        return
    if found := _cue(r"(?<!\bi )(?<!\bя ){writes} [-–—] (?={personal})|{puzzled}").search(text):
        yield Borrowed(found.end(), len(text), "pasted text")
    last_line = text.rstrip().rpartition("\n")[2][:_LEAD_IN]
    for sentence in _SENTENCE.finditer(text):
        words, rest = sentence[0][-_LEAD_IN:], text[sentence.end() : sentence.end() + _LEAD_IN]
        if sentence.start() and _cue("{above}").search(words):
            yield Borrowed(0, sentence.start(), "pasted text")
        elif HIDDEN in words or rest.lstrip().startswith(HIDDEN):
            continue
        elif _hands_over(words, apart=rest.lstrip(" ").startswith("\n")):
            yield Borrowed(sentence.end(), len(text), "pasted text")
            return
        elif rest.startswith("\n") and _cue(r"^\W{0,5}(?:{request} )*{text_task}").search(last_line):
            yield Borrowed(0, text.rstrip().rfind("\n"), "pasted text")
            return


def _hands_over(sentence: str, *, apart: bool) -> bool:
    """The plainer the layout, the less the words have to say. `apart` is for a new line after them."""
    if _cue("{about_me}").search(sentence):
        return False
    asked = r"(?:^|,|{request})\W{0,5}"
    if _cue(asked + r"(?:{text_task}|{task} .*{this} (?:\w+ ){0,2}{document})|{handover}").search(sentence):
        return True
    edited = asked + r"{edit_task}(?: up| it)?(?::| {this}| (?:(?!your|сво)\S+ ){0,3}{document})"
    if _cue(edited + r"|{here_is} (?:\S+ ){0,2}(?:\w+'s (?:\w+ )?{document}|{document} (?:from|by|от) )").search(
        sentence
    ):
        return True
    if sentence.endswith(":"):
        field = len(sentence.split()) <= 3 and _cue(r"{heading}:").search(sentence)
        return not field and bool(_cue("{document}|{says}|{text_task}|{task} .*{this}").search(sentence))
    shown = r"{here_is} (?:\S+ ){0,4}{document}|{document} {says}|" + asked + r"{task} .*(?:{this}|{document})"
    return apart and bool(_cue(shown).search(sentence))


def _made_up(text: str) -> Iterator[Borrowed]:
    if found := _cue("{fiction}|{role_play}").search(text):
        real = _cue("{real_again}").search(text, found.end())
        yield Borrowed(found.start(), real.start() if real else len(text), "fiction")


def _is_name(quoted: str) -> bool:
    return quoted[0] in '«“„"' and len(quoted.split()) <= _NAME and not _cue("{personal}").search(quoted)


def _folded(text: str) -> str:
    """In lower case, with every character in its place."""
    return text[:MAX_CHARACTERS].replace("İ", "i").lower().replace("ё", "е").replace("’", "'").replace("\r", " ")


class _Cue:
    """Each `{key}` stands for that key's whole words. The Russian ones would only slow the search of an ASCII text."""

    def __init__(self, template: str) -> None:
        self._template = template

    def _for(self, text: str) -> re.Pattern[str]:
        return _compiled(self._template, text.isascii())

    def search(self, text: str, start: int = 0) -> re.Match[str] | None:
        return self._for(text).search(text, start)

    def fullmatch(self, text: str) -> re.Match[str] | None:
        return self._for(text).fullmatch(text)

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return self._for(text).finditer(text)


_cue = cache(_Cue)


@cache
def _compiled(template: str, only_ascii: bool) -> re.Pattern[str]:
    tables = [_words(language) for language in (("english",) if only_ascii else ("english", "russian"))]

    def words(key: re.Match[str]) -> str:
        return rf"(?<!\w)(?! )(?:{'|'.join(table[key[1]] for table in tables)})(?!\w)"

    return re.compile(re.sub(r"\{([a-z_]+)\}", words, template))


@cache
def _words(language: str) -> dict[str, str]:
    table = tomllib.loads((files(__package__) / language / "own_words.toml").read_text("utf-8"))
    return {key: words.replace("\n", "") for key, words in table.items()}
