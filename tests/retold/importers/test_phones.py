"""Reading iMazing's CSV and signal-export's folder."""

import json

from tests.retold.importers.exports import read, zipped

IMAZING = """Chat Session,Message Date,Service,Type,Sender ID,Sender Name,Text,Attachment,Attachment type
Bob,2025-03-04 10:15:00,iMessage,Incoming,+15550100,Bob Ray,hi,,
Bob,2025-03-04 10:16:00,iMessage,Outgoing,,,ho,,
Club,2025-03-04 10:17:00,iMessage,Notification,,,Bob left,,
Club,2025-03-04 10:18:00,iMessage,Outgoing,,,,plan.pdf,Attachment
"""


def test_imazings_outgoing_lines_are_the_owners_and_each_session_is_a_chat():
    found = read(IMAZING, "Messages.csv", me=("Ann",))
    assert (found.said, found.problems) == ([("Bob Ray", "hi"), ("Ann", "ho"), ("Ann", "")], [])
    assert found.column("chat") == ["imazing:bob", "imazing:bob", "imazing:club"]
    assert found.events[1]["sent_at"] == "2025-03-04T10:16:00"
    assert found.events[2]["attachments"] == [{"kind": "file", "name": "plan.pdf"}]


def test_each_of_signals_folders_is_a_chat_and_quotes_and_calls_are_left_out():
    def lines(*said):
        rest = {"date": "2025-03-04T10:15:00", "quote": "> I live in Oslo", "reactions": [], "attachments": []}
        return "".join(json.dumps({"sender": sender, "body": f"{body}  "} | rest) + "\n" for sender, body in said)

    files = {"Bob/data.json": lines(("Bob", "hi"), ("Me", "ho")), "Cy/data.json": lines(("Cy", "Missed voice call"))}
    found = read(zipped(files | {"Club/data.json": lines(("Bob", "hi"))}), me=("Ann",))
    assert found.said == [("Bob", "hi"), ("Ann", "ho"), ("Bob", "hi")]
    assert (found.column("chat"), found.tally.skipped) == (["signal:Bob", "signal:Bob", "signal:Club"], {"service": 1})


def test_a_reaction_over_sms_does_not_give_its_sender_the_words_that_it_quotes():
    rows = "".join(f"Bob,2025-03-04 10:19:00,SMS,Incoming,1,Bob,{text},,\n" for text in ("Loved “ho”", "Loved it"))
    assert read(IMAZING + rows).column("text")[3:] == ["Loved it"]


def test_signals_markdown_is_refused_alone_and_passed_over_beside_its_json():
    markdown = "[2025-03-04 10:15:00] Bob: hi\n"
    assert "data.json" in read(markdown, "Bob/chat.md").refusal
    line = {"date": "2025-03-04T10:15:00", "sender": "Bob", "body": "hi", "quote": "", "reactions": []}
    found = read(zipped({"Bob/chat.md": markdown, "Bob/data.json": json.dumps(line)}))
    assert (found.said, found.tally.failures) == ([("Bob", "hi")], [])
