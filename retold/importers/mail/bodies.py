"""Tells what the sender of an email wrote from what they quoted, signed with or forwarded."""

import re
from contextlib import suppress
from email.message import Message
from html.parser import HTMLParser
from typing import NamedTuple

from retold.importers.columns import word_list
from retold.importers.mail.mbox import decoded_header, text_of
from retold.importers.records import Attachment, attached_file

_WORDS = {key: "|".join(words) for key, words in word_list("mail").items()}
FORWARD_SUBJECT = re.compile(rf"(?i)\s*(?:{_WORDS['forward_prefixes']}) ?[:：]")
SUBJECT_PREFIXES = re.compile(
    rf"(?i)(?:\s*(?:{_WORDS['reply_prefixes']}|{_WORDS['forward_prefixes']})(?:\[\d+\])? ?[:：])*\s*"
)
_FORWARDED = re.compile(rf"(?i)[-\s]*(?:{_WORDS['forwarded']})[-\s:]*")
_ORIGINAL = re.compile(rf"(?i)-+ ?(?:{_WORDS['original']}) ?-+")
_FROM = re.compile(rf"(?i)\*?(?:{_WORDS['from']}) ?[:：]\*?\s*(.+)")
_FIELD = re.compile(rf"(?i)\*?(?:{_WORDS['from']}|{_WORDS['fields']}) ?[:：]")
_WROTE = re.compile(rf"(?i)(?:{_WORDS['wrote']})")
_SIGNATURE = re.compile(rf"(?i)(?:{_WORDS['signatures']})\.?")
_YEAR, _CLOCK = re.compile(r"\b\d{4}|\d[-/.]\d\d?[-/.]\d\d"), re.compile(r"\d[:.h]\d\d")
_ANY_FIELD = re.compile(r"\*?[^\W\d][^:：]{0,20}[:：]\*?\s*\S")
# Yahoo and Samsung run the opening of a quote into the lines around it.
_RUN_IN = re.compile(
    rf"(?i)(-{{4,8}} ?(?:{_WORDS['original']}) ?-{{4,}}|On \w+day, \w+ \d\d?, \d{{4}}[^\n]{{10,150}} wrote:)"
)
_ADDRESS = re.compile(r"<[^<>@]+@[^<>]+>")
_HIDDEN = re.compile(r"(?i)(?<![\w-])display\s*:\s*none")
_BLOCKS = frozenset(("p", "div", "br", "tr", "li", "hr", "table", "blockquote", "pre", "h1", "h2", "h3", "h4"))


class Body(NamedTuple):
    text: str
    forwarded: str = ""
    forwarded_from: str = ""


class _PlainText(HTMLParser):
    """Writes a blockquote as lines that begin with ">"."""

    def __init__(self) -> None:
        super().__init__()
        self.lines = [""]
        self._open = {"blockquote": 0, "pre": 0, "style": 0, "script": 0, "title": 0}
        self._hidden, self._hidden_depth = "", 0  # the tag that hides its content

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if (
            not self._hidden_depth
            and tag in ("div", "span", "table")
            and _HIDDEN.search(dict(attrs).get("style") or "")
        ):
            self._hidden, self._hidden_depth = tag, 1
        elif self._hidden_depth and tag == self._hidden:
            self._hidden_depth += 1
        self._tag(tag, 1)
        if "yahoo_quoted" in (dict(attrs).get("class") or ""):  # it runs to the end
            self._tag("blockquote", 1)

    def handle_endtag(self, tag: str) -> None:
        if self._hidden_depth and tag == self._hidden:
            self._hidden_depth -= 1
        if tag != "br":
            self._tag(tag, -1)

    def _tag(self, tag: str, step: int) -> None:
        if tag in self._open:
            self._open[tag] = max(0, self._open[tag] + step)
        if tag in _BLOCKS and (self.lines[-1].strip() or tag == "br"):
            self.lines.append("")
        elif tag in ("td", "th") and self.lines[-1]:
            self.lines[-1] += " "

    def handle_data(self, data: str) -> None:
        if self._hidden_depth or self._open["style"] or self._open["script"] or self._open["title"]:
            return
        for number, part in enumerate(data.split("\n") if self._open["pre"] else [re.sub(r"\s+", " ", data)]):
            self.lines += [""] * bool(number)
            self.lines[-1] += (
                part if self.lines[-1] or not part.strip() else "> " * bool(self._open["blockquote"]) + part.lstrip()
            )
            self.lines[-1] = self.lines[-1].lstrip()


def content_of(message: Message) -> tuple[str, tuple[Attachment, ...]]:
    """The text, and the files. An attached email is a file: its words are not the sender's."""
    kind = message.get_content_type()
    if message.get_content_maintype() == "multipart" and message.is_multipart():
        parts = [part for part in message.get_payload() if isinstance(part, Message)]
        if kind == "multipart/alternative":
            parts.sort(key=lambda part: part.get_content_type() != "text/plain")
        read = [content_of(part) for part in parts]
        texts = [text for text, _ in read if text.strip()]
        files = tuple(file for _, files in read for file in files)
        return "\n".join(texts[:1] if kind == "multipart/alternative" else texts), files
    name = decoded_header(message.get_filename())
    if name or message.get_content_disposition() == "attachment" or kind not in ("text/plain", "text/html"):
        if kind.endswith("-signature") or (kind == "text/calendar" and not name):
            return "", ()
        return "", (attached_file(name, kind, decoded_header(message["content-description"]).removeprefix(name)),)
    data = message.get_payload(decode=True)
    text = text_of(data if isinstance(data, bytes) else b"", message.get_content_charset()).replace("\r\n", "\n")
    if kind == "text/html":
        parser = _PlainText()
        with suppress(AssertionError):  # how it refuses a malformed declaration
            parser.feed(text)
            parser.close()
        return "\n".join(parser.lines), ()
    if str(message.get_param("format")).lower() == "flowed":
        gap = "" if str(message.get_param("delsp")).lower() == "yes" else " "
        text = re.sub(r"(?m)^ (?= |From )", "", text)  # the format pads such lines
        return re.sub(r"(?m)^(?!>|-- $)(.*) \n(?=[^>\n])", rf"\1{gap}", text), ()
    # Mailers wrap plain text at about 72 columns, in the middle of sentences.
    return re.sub(r"(?m)^(?=.{62,78}$)([^>\n].*[\w,])\n(?=[^\W\d])(?!\w+ ?:|On )", r"\1 ", text), ()


def own_words(text: str, *, forward: bool, reply: bool) -> Body:
    """Answers between and below quoted lines are the sender's too."""
    lines = [part.rstrip() for line in text.split("\n") for part in _apart(line)]
    at, kept = 0, list[str]()
    while at < len(lines):
        line = lines[at].strip()
        bare = line.lstrip("> ")
        marked = len(bare) < 100 and (_FORWARDED.fullmatch(bare) or _ORIGINAL.fullmatch(bare))
        if (marked or _opens_headers(lines, at, reply or forward)) and (line == bare or (forward and marked)):
            if forward or _FORWARDED.fullmatch(bare):
                return Body(_tidied(kept), *_forwarded(lines[at + bool(marked) :]))
            break
        if line.startswith(">"):
            at += 1
        elif length := _attribution(lines, at, reply):
            at += length
            if not _quote_follows(lines, at):  # nothing marks where the quote ends
                break
        else:
            kept.append(lines[at])
            at += 1
    return Body(_tidied(kept))


def _apart(line: str) -> list[str]:
    run_in = ("----" in line or " wrote:" in line) and not line.lstrip().startswith(">")
    return [part for part in _RUN_IN.split(line) if part.strip()] if run_in else [line]


def _quote_follows(lines: list[str], at: int) -> bool:
    return next((line.lstrip().startswith(">") for line in lines[at : at + 5] if line.strip()), False)


def _attribution(lines: list[str], at: int, reply: bool) -> int:
    """How many lines "On Monday, Ann wrote:" takes, in any language. 0 if none starts here."""
    for length in (1, 2) if _is_wrapped(*lines[at : at + 2]) else (1,):
        text = re.sub(r"^-{3,}(.{0,300}\w) ?-{3,}$", r"\1:", " ".join(lines[at : at + length]).strip())
        if not text.endswith((":", "：")) or len(text) > 300:
            continue
        wrote, address = _WROTE.search(text), _ADDRESS.search(text)
        timed, dated = _CLOCK.search(text), _YEAR.search(text)
        if _quote_follows(lines, at + length):
            if wrote or address or (timed and dated):
                return length
        # All that follows is dropped, so "At 10:30 my landlord wrote:" must not do.
        elif (address and (wrote or timed)) or (wrote and timed and dated) or (reply and _is_short_attribution(text)):
            return length
    return 0


def _is_short_attribution(text: str) -> bool:
    return bool(re.fullmatch(r"On .{3,40}, (?!I )[A-Z][^,]{0,50} wrote:", text))


def _is_wrapped(first: str, second: str = ">") -> bool:
    """Whether they can be one attribution: its date is on the first line, which ends no sentence."""
    if second.startswith(">") or not _YEAR.search(first) or re.search(r"(\w{4}\.|[!?])$", first):
        return False
    return not _YEAR.search(_ADDRESS.sub("", second).partition("@")[0])


def _opens_headers(lines: list[str], at: int, quoting: bool) -> bool:
    """Outlook puts From, Sent, To and Subject above what it quotes. An itinerary has From, To and Date too."""
    first = lines[at].strip()
    if _FROM.match(first):
        fields = sum(bool(_FIELD.match(line.strip())) for line in lines[at + 1 : at + 8])
        return fields >= (2 if "@" in first else 3)
    block = [line.strip() for line in lines[at : at + 4]]  # in a language that the list lacks
    shaped = quoting and len(block) == 4 and _ADDRESS.search(first) and all(map(_ANY_FIELD.match, block))
    return bool(shaped and _YEAR.search(block[1]) and _CLOCK.search(block[1]))


def _forwarded(lines: list[str]) -> tuple[str, str]:
    if _quote_follows(lines, 0):
        lines = [re.sub(r"^\s*> ?", "", line) for line in lines]
    author, end = "", 0
    for at, line in enumerate(map(str.strip, lines[:30])):
        if _FIELD.match(line):
            author, end = author or (found[1] if (found := _FROM.match(line)) else ""), at + 1
        elif line and end and ("@" not in line or not lines[at - 1].strip()):
            break
    # A forward within a forward has another author again, and is left out.
    rest = "\n".join(lines[end:])
    inner = next(
        (
            found.start()
            for found in re.finditer(r"(?m)^.{5,100}$", rest)
            if _FORWARDED.fullmatch(found[0].lstrip("> "))
        ),
        None,
    )
    return own_words(rest[:inner], forward=False, reply=True).text, author


def _tidied(lines: list[str]) -> str:
    if "--" in lines and len(lines) - lines.index("--") < 30:  # a signature
        lines = lines[: lines.index("--")]
    text = "\n".join(line for line in lines if not _SIGNATURE.fullmatch(line.strip()))
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^[_-]{10,}\s*\Z", "", text)).strip()
