"""Reads a WebVTT transcript, as Zoom, Teams, Meet and Webex save it."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from retold.importers.meetings.meeting import lines_of, speaker, start_of, title_of
from retold.importers.reading import Reading
from retold.importers.records import Chat, DerivedIds, Person, Post, Record, fingerprint
from retold.importers.sources import Source
from retold.schemas.errors import InvalidInput

_TIME = r"(?:(\d{1,4}):)?(\d\d?):(\d\d?)(?:[.,](\d{1,3}))?"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s([^<>]*)>")
_TAG = re.compile(r"</?(?:[cibuv]|ruby|rt|lang)(?:[.\s][^<>]*)?>|<[\d:.]+>")
_LABEL = re.compile(r"(?:>> |- )?([^\W_][^:：!?\n]{0,79}?) ?(?::(?:\s|$)|：)")
_WEBEX_ID = re.compile(r'\d+ "(.+)" \(\d+\)')
_MEET_NAME = re.compile(r"\((.{0,80})\)")
_PAUSE, _LONGEST_TURN, _OPEN_TURNS = timedelta(seconds=3), 2000, 8


class _Cue(NamedTuple):
    location: str
    start: timedelta
    end: timedelta
    name: str | None
    text: str
    utterance: str = ""  # Teams numbers the cues of one utterance <id>/12-0, <id>/12-1


def read_webvtt(source: Source, reading: Reading) -> Iterator[Record]:
    found = (None if cue.name else _LABEL.match(cue.text) for cue in _cues(source, reading))
    labels = Counter(label[1] if label else "" for label in found)
    named = sum(count for label, count in labels.items() if len(label.split()) in (1, 2) or _looks_like_a_name(label))
    labelled_share = named / max(labels.total(), 1)
    first = next(_cues(source, reading), None)
    if not first:
        raise InvalidInput(f"{source.name}: it has no WebVTT cues; download the transcript again")
    start, ids = start_of(source, reading), DerivedIds()
    chat = Chat(f"meeting:~{fingerprint(first.start, first.end, *first.text.split())}", title_of(source))
    # Several people may be behind it, so its words must give no facts.
    unknown = Person(f"{chat.id}:unknown", "Unknown speaker", role="system")
    for turn in _turns(_labelled(cue, labels, labelled_share) for cue in _cues(source, reading)):
        sender = speaker(turn.name) if turn.name else unknown
        if not turn.name:
            reading.tally.warn(f"{source.name}: lines that name no speaker can be searched, and give no facts")
        elif re.fullmatch(r"(?i)(speaker|unknown( speaker)?|guest)[ _]?\w{0,2}|@\d+", turn.name):
            sender = sender._replace(id=f"{chat.id}:{turn.name.casefold()}")  # another person in each meeting
        own_id = ids.id_of(f"{turn.start // timedelta(milliseconds=1):09}", *turn.text.split())
        yield Post(turn.location, chat, own_id, sender, start + turn.start, turn.text, rendered=True)


def _blocks(source: Source, reading: Reading) -> Iterator[tuple[int, str, re.Match[str], list[str]]]:
    """Each cue's line number, id, timing and lines."""
    cue, before, blank = None, "", False
    for number, line in enumerate(map(str.strip, lines_of(source, reading)), 1):
        if timing := _TIMING.match(line):
            if cue:
                yield (*cue[:3], cue[3][:-1] if not blank and before.isdigit() else cue[3])
            cue, blank = (number, before, timing, list[str]()), False
        elif not line:
            blank = bool(cue and cue[3])
            continue
        elif cue and not blank:
            cue[3].append(line)
        before = line
    if cue:
        yield cue


def _cues(source: Source, reading: Reading) -> Iterator[_Cue]:
    def offset(hours: str, minutes: str, seconds: str, fraction: str) -> timedelta:
        return timedelta(hours=int(hours), minutes=int(minutes), seconds=float(f"{seconds}.{fraction}"))

    meet = _is_from_meet(source, reading)
    for number, cue_id, timing, lines in _blocks(source, reading):
        start, end = offset(*timing.groups("0")[:4]), offset(*timing.groups("0")[4:])
        utterance = cue_id.rpartition("-")[0] if re.fullmatch(r"[\w-]+/\d+-\d+", cue_id) else ""
        webex = _WEBEX_ID.fullmatch(cue_id)
        if meet:
            lines = [" ".join(map(_as_voice, lines))]
        # A line that opens with a label starts another speaker's words.
        starts = [line for line in lines if (found := _LABEL.match(line)) and _looks_like_a_name(found[1])]
        several = len(starts) > 1 and lines[0] in starts
        for passage in lines if several else [" ".join(lines)]:
            parts = [webex[1] if webex else "", *_VOICE.split(passage)]
            for name, words in zip(parts[::2], parts[1::2], strict=True):
                if text := " ".join(html.unescape(_TAG.sub("", words)).split()):
                    name = html.unescape(name).strip()
                    yield _Cue(f"{source.name}:{number}", start, end, name or None, text, utterance)


def _is_from_meet(source: Source, reading: Reading) -> bool:
    """Meet opens cues with "(Name)" on a line of its own. Subtitles have "(laughs)" or "(APPLAUSE)" now and then."""
    found = [len(lines) > 1 and _MEET_NAME.fullmatch(lines[0]) for *_, lines in islice(_blocks(source, reading), 100)]
    return 2 * sum(bool(name and _looks_like_a_name(name[1]) and not name[1].isupper()) for name in found) > len(found)


def _as_voice(line: str) -> str:
    return f"<v {html.escape(found[1])}>" if (found := _MEET_NAME.fullmatch(line)) else line


def _looks_like_a_name(label: str) -> bool:
    words = re.sub(r"\(.*\)", "", label).split()
    return 0 < len(words) <= 6 and not words[0][0].islower() and not words[-1][0].islower()


def _labelled(cue: _Cue, labels: Counter[str], labelled_share: float) -> _Cue:
    """Zoom writes "Name: words". "The plan is: …" names nobody, nor does "Note: …" where few cues have a label."""
    found = None if cue.name else _LABEL.match(cue.text)
    if not found:
        return cue
    name = _looks_like_a_name(found[1]) if " " in found[1] else labelled_share >= 0.5
    if name or labels[found[1]] > 1 or (labelled_share == 1 and len(labels) > 1):
        return cue._replace(name=found[1], text=cue.text[found.end() :].strip())
    return cue


def _turns(cues: Iterator[_Cue]) -> Iterator[_Cue]:
    """Captions break sentences anywhere, and a fact needs the whole sentence."""
    turns = list[_Cue]()  # the latest few: another speaker's "Yeah" can fall within an utterance
    for cue in (cue for cue in cues if cue.text):
        same = (at for at, turn in enumerate(turns) if cue.utterance and turn.utterance == cue.utterance)
        at = max(same, default=-1)
        if turns and _goes_on(turns[at], cue):
            turns[at] = turns[at]._replace(end=cue.end, text=f"{turns[at].text} {cue.text}")
            continue
        turns.append(cue)
        if len(turns) > _OPEN_TURNS:
            yield turns.pop(0)
    yield from turns


def _goes_on(turn: _Cue, cue: _Cue) -> bool:
    if cue.name not in (turn.name, None) or cue.start - turn.end > _PAUSE or len(turn.text) > _LONGEST_TURN:
        return False
    if cue.utterance and cue.utterance == turn.utterance:
        return True
    if turn.text.endswith((".", "?", "!", "。", "？", "！")):
        return False
    last = turn.text.rpartition(" ")[2]
    unfinished = last.endswith(",") or last in ("a", "an", "the", "in", "at", "to", "for", "of", "and", "with", "from")
    return unfinished or cue.text[0].islower()
