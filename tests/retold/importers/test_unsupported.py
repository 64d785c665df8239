"""Exports that Retold does not read are named, and make no dead letters."""

import pytest

from tests.retold.importers.exports import read, zipped

TEAMS = {"id": "1", "messageType": "message", "createdDateTime": "2025-03-04T10:15:00Z", "body": {"content": "hi"}}
MATRIX = {"type": "m.room.message", "sender": "@ann:example.org", "content": {"body": "hi"}, "origin_server_ts": 1}
PACKAGE = {
    "account/user.json": {"name": "Ann", "email": "ann@example.org"},
    "messages/c1/messages.csv": "ID,Timestamp,Contents,Attachments\n1,2025-03-04 10:15:00,hi,\n",
}


@pytest.mark.parametrize(
    ("name", "content", "app"),
    [
        ("a.json", [TEAMS], "Teams"),
        ("a.json", {"value": [TEAMS]}, "Teams"),
        ("a.json", {"room_name": "Club", "messages": [MATRIX]}, "Matrix"),
        ("a.txt", "Tue, 4 Mar 2025, 10:15:00 - Ann: hi\n", "Matrix"),
        ("matrix - Club - Chat Export - 2025-03-24T10.txt", "3/24/2025, 10:15:00 AM - Ann: hi\n", "Matrix"),
        ("a.txt", "Mar 04, 2025  5:29:42 PM\nMe\nhi\n", "iMessage"),
        ("package.zip", zipped(PACKAGE), "Discord's own"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_format_is_named_with_what_to_do(name, content, app):
    found = read(content, name)
    assert (found.events, found.problems) == ([], [])
    assert app in found.refusal and ("CSV" in found.refusal or "DiscordChatExporter" in found.refusal)
