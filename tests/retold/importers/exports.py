"""Small exports, and a way to read one with no database."""

import io
import json
import zipfile
from dataclasses import dataclass

from retold.agents.intake import parse, read_json
from retold.importers.exports import read_exports
from retold.importers.options import ImportOptions, Tally
from retold.importers.reading import Reading
from retold.schemas.inbound import Leniency

NOW = ImportOptions().now  # one for all reads, since a chat's last message carries it


@dataclass
class Read:
    events: list
    problems: list
    tally: Tally

    def column(self, key):
        return [event.get(key) for event in self.events]

    @property
    def said(self):
        return [(event["sender"].get("name"), event.get("text", "")) for event in self.events]

    @property
    def refusal(self):
        [failure] = self.tally.failures
        return failure


def as_bytes(content):
    if isinstance(content, dict | list):
        content = json.dumps(content, indent=1)
    return content.encode() if isinstance(content, str) else content


def read(content, name="export", **options):
    """Every event that it returns is one that intake would take."""
    reading = Reading(ImportOptions(**{"now": NOW} | options))
    arrivals = list(read_exports([(name, io.BytesIO(as_bytes(content)))], reading))
    events = [read_json(arrival.body) for arrival in arrivals if not arrival.problem]
    for event in events:
        parse(event, "default", Leniency())
    return Read(
        events, [f"{arrival.location}: {arrival.problem}" for arrival in arrivals if arrival.problem], reading.tally
    )


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return packed.getvalue()


def telegram_message(number, text, **more):
    times = {"date": "2025-03-04T10:15:00", "date_unixtime": "1741072500"}
    return {"id": number, "type": "message", **times, "from": "Ann", "from_id": "user1", "text": text} | more


def telegram_chat(*messages, **more):
    return {"name": "Team", "type": "private_group", "id": 42, "messages": list(messages)} | more


def slack(*messages, name="Ann Lee"):
    users = [{"id": "U1", "name": "ann", "real_name": name, "tz": "Asia/Tokyo"}, {"id": "U2", "name": "bob"}]
    day = [
        {"type": "message", "user": "U1", "ts": f"174107250{n}.000100"} | fields for n, fields in enumerate(messages)
    ]
    return {"users.json": users, "channels.json": [{"id": "C1", "name": "général"}], "général/2025-03-04.json": day}


def chatgpt(*nodes, current, updated=1741072600):
    """Each node is (id, parent, role, parts)."""
    mapping = {"root": {"message": None, "parent": None}}
    for number, (key, parent, role, parts) in enumerate(nodes):
        content = {"content_type": "multimodal_text", "parts": parts}
        message = {"id": key, "author": {"role": role}, "create_time": 1741072500 + number, "content": content}
        mapping[key] = {"parent": parent, "message": message}
    return {"title": "Plans", "update_time": updated, "mapping": mapping, "current_node": current, "id": "c1"}


def email(body, own_id="a", subject="Re: Plans", more="", sender="Ann Lee <Ann@example.org>"):
    date = "Tue, 4 Mar 2025 10:15:00 +0300"
    return f"From: {sender}\nDate: {date}\nMessage-ID: <{own_id}@x>\nSubject: {subject}\n{more}\n{body}\n"


def mbox(*emails):
    return "".join(f"From 17@xxx Tue Mar 04 07:15:00 +0000 2025\n{one}\n" for one in emails)
