"""Recognises the exports that Retold cannot read, to say what to do instead."""

import re
from collections.abc import Collection

from retold.schemas.errors import InvalidInput

_AS_CSV = "write its messages to a CSV with the columns chat, id, sender, sent_at and text"
_ADVICE = {
    "teams": f"a Microsoft Teams export, which Retold does not read; {_AS_CSV}. A .vtt transcript can be read",
    "matrix": f"a Matrix export from Element, which Retold does not read; {_AS_CSV}",
    "imessage": "iMessage text from imessage-exporter, which Retold does not read; export a CSV with iMazing",
    "signal": "signal-export's Markdown, which mixes quotes with the sender's words; give the whole folder, with its"
    " data.json files",
    "discord": "Discord's own data package, which has only your side of each chat; export the chats as JSON with"
    " DiscordChatExporter",
}
_TEAMS = re.compile(r'(?i)"(createdDateTime|originalarrivaltime)"\s*:')
_TEAMS_TOO = re.compile(r'(?i)"(messageType|chatId|channelIdentity)"\s*:')
_FIRST_LINES = {
    "imessage": re.compile(r"[A-Z][a-z]{2} \d\d?, \d{4} +\d\d?:\d\d:\d\d\s[AP]M( \(.*\)| [^:]*)?\s*$"),
    "matrix": re.compile(r"[^\W\d]{2,4}\.?,? [^:]{0,16}\b\d{4}\b[^:]{0,8}\d:\d\d(:\d\d)?(\s[APap][Mm])? - "),
    "discord": re.compile(r"ID[,;\t]Timestamp[,;\t]Contents[,;\t]Attachments\s*$"),
}


class Unsupported(InvalidInput):
    def __init__(self, name: str, app: str) -> None:
        super().__init__(f"{name}: this is {_ADVICE[app]}")
        self.app = app


def refuse_json(name: str, head: str, keys: Collection[str]) -> None:
    """`keys` are those of the first object, and of its first message."""
    if "origin_server_ts" in keys or ("room_name" in keys and "exported_by" in keys):
        raise Unsupported(name, "matrix")
    if all(key in keys for key in ("ID", "Timestamp", "Contents", "Attachments")):
        raise Unsupported(name, "discord")
    if "text" not in keys and _TEAMS.search(head) and _TEAMS_TOO.search(head):
        raise Unsupported(name, "teams")


def refuse_text(name: str, first_line: str) -> None:
    if re.search(r"(?i)\b(matrix|element) - .* - Chat Export - \d{4}", name):  # some versions write as WhatsApp does
        raise Unsupported(name, "matrix")
    if re.search(r"\b(chat|index)\.md$", name) and re.match(r"\[\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?\] ", first_line):
        raise Unsupported(name, "signal")
    for app, pattern in _FIRST_LINES.items():
        if pattern.match(first_line):
            raise Unsupported(name, app)
