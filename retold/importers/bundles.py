"""Picks the exports out of a zip or a folder, which also holds attachments and account files."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from retold.importers import detection
from retold.importers.options import Format, Tally
from retold.importers.reading import Reading
from retold.importers.sources import Bundle, Source, inner_zip
from retold.importers.unsupported import Unsupported
from retold.schemas.errors import InvalidInput

APPS = ("telegram", "whatsapp", "discord", "chatgpt", "claude", "messenger", "signal")
Member = tuple[Format, Source]
_MAX_INNER_ZIPS = 100
# Beside the chats of Claude and ChatGPT. An account would pass for a contact, and an empty list for one of events.
_ACCOUNT_FILES = (
    "users.json",
    "projects.json",
    "memories.json",
    "user.json",
    "message_feedback.json",
    "shared_conversations.json",
)


class _Contents:
    def __init__(self, bundle: Bundle, reading: Reading) -> None:
        self.known: list[Member] = []
        self.unknown: list[Source] = []
        self.unsupported: list[Unsupported] = []
        for source in bundle.files.values():
            try:
                if source.size and source.suffix not in (".html", ".htm"):
                    # It warns of the encoding when the file is read.
                    kind = detection.format_of(source, reading.options.encoding, Tally())
                    self.known += [(kind, source)] if kind else []
                    self.unknown += [] if kind else [source]
            except Unsupported as error:
                self.unsupported.append(error)
            except InvalidInput:
                if len(bundle.files) == 1 and not bundle.zips:
                    raise
                self.unknown.append(source)
        asked = reading.options.format
        self.apps = [member for member in self.known if member[0] in APPS]
        if any(kind in ("chatgpt", "claude") for kind, _ in self.apps) and asked in (None, *APPS):
            self.known = [member for member in self.known if member[1].titles[0] not in _ACCOUNT_FILES]
        self.chosen = [member for member in self.known if member[0] == asked] if asked else self.apps or self.known
        # Someone may have sent another export as an attachment.
        main = [member for member in self.chosen if member[1].titles[0] in ("result.json", "_chat.txt")]
        if len(main) == 1 and any(file is main[0][1] and len(path.parts) == 1 for path, file in bundle.files.items()):
            self.chosen = main


@contextmanager
def exports_in(bundle: Bundle, reading: Reading) -> Iterator[list[Member]]:
    contents, tally = _Contents(bundle, reading), reading.tally
    if not contents.apps and any(error.app == "discord" for error in contents.unsupported):
        raise Unsupported(bundle.name, "discord")  # its account file would pass for a contact
    with ExitStack() as stack:
        # ChatGPT's Privacy Portal packs the chats in a zip of their own, beside account tables and uploaded files.
        portal = [file for file in bundle.zips if re.match(r"(?i)conversations", file.titles[0])]
        zips = [] if contents.apps else portal or bundle.zips
        inner = [
            member
            for file in zips[:_MAX_INNER_ZIPS]
            for member in _inside(file, stack, reading, bool(portal) or not contents.chosen)
        ]
        assistants = [member for member in inner if member[0] in ("chatgpt", "claude")]
        members = assistants or contents.chosen or inner
        if not members:
            html = any(source.suffix in (".html", ".htm") for source in bundle.files.values())
            advice = detection.HTML if html and not zips else f"no export is in it. {detection.KNOWN}"
            raise next(iter(contents.unsupported), InvalidInput(f"{bundle.name}: {advice}"))
        if members is inner and len(zips) > _MAX_INNER_ZIPS:
            raise InvalidInput(f"{bundle.name}: more than {_MAX_INNER_ZIPS} zips; name the zips themselves")
        from_an_app, taken = members[0][0] in APPS, {file.name for _, file in members}
        for error in () if from_an_app else contents.unsupported:
            tally.fail(str(error))
        others = [file.name for kind, file in contents.known if file.name not in taken and kind != "vcard"]
        others += [file.name for file in contents.unknown if file.suffix == ".txt" or not from_an_app]
        others += [] if from_an_app or members is inner else [file.name for file in zips]
        if others:
            tally.warn(f"left out, as no part of the export: {', '.join(others[:5])}{', …' * (len(others) > 5)}")
        # One thread of Meta's, or of emails, has several files.
        parts = {
            file.titles[1:]
            if kind in ("messenger", "mail") and re.match(r"message_\d|.*eml$", file.titles[0])
            else file.name
            for kind, file in members
        }
        if reading.options.chat_id and len(parts) > 1 and not reading.options.chats:
            raise InvalidInput(f"{bundle.name}: --chat-id names one chat, and this has {len(members)} files; name one")
        yield sorted(members, key=_oldest_first)


def _inside(file: Source, stack: ExitStack, reading: Reading, needed: bool) -> list[Member]:
    try:
        return _Contents(stack.enter_context(inner_zip(file)), reading).chosen
    except InvalidInput as error:
        if needed:
            reading.tally.fail(str(error))
        return []


def _oldest_first(member: Member) -> int:
    """Meta's message_1.json is the newest part."""
    part = re.fullmatch(r"message_(\d{1,9})\.json", member[1].titles[0])
    return -int(part[1]) if part else 0
