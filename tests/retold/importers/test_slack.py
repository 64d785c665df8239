"""Reading Slack's exports."""

import io
import json

from retold.importers.exports import read_exports
from retold.importers.reading import Reading
from tests.retold.importers.exports import as_bytes, read, slack, zipped


def test_markup_becomes_text_and_threads_zones_and_edits_are_kept():
    reply = {"text": "<@U1> &lt;3 <#C1> <https://a.example|docs> <!here>", "thread_ts": "1741072500.000100"}
    stranger = {"user": "U9", "user_profile": {"real_name": "Cy"}, "edited": {"ts": "1741072600.0"}}
    root, answer = read(zipped(slack({"text": "hi", "thread_ts": "1741072500.000100"}, reply | stranger))).events
    assert (root["chat"], root["sent_at"][:19], root.get("reply_to")) == ("slack:C1", "2025-03-04T16:15:00", None)
    assert answer["text"] == "@Ann Lee <3 #général docs (https://a.example) @here"
    assert (answer["sender"], answer["reply_to"]) == ({"id": "slack:U9", "name": "Cy"}, root["id"])
    assert (answer["mentions"][0]["id"], answer["edited_at"]) == ("slack:U1", "2025-03-04T07:16:40+00:00")


def test_joins_tombstones_files_and_bots_are_counted():
    export = slack(
        {"subtype": "channel_join", "text": "<@U1> has joined"},
        {"subtype": "tombstone", "text": "This message was deleted."},
        {"text": "", "files": [{}]},
        {"subtype": "bot_message", "user": None, "bot_id": "B1", "username": "CI", "text": "built"},
    )
    assert read(zipped(export)).tally.skipped == {"service": 1, "deleted": 1, "media": 1, "bot": 1}
    assert read(zipped(export), bots=True).column("sender") == [{"id": "slack:B1", "name": "CI", "role": "assistant"}]


def test_a_files_token_is_never_passed_on():
    url = "https://files.slack.com/files-pri/T1-F1/a.png?t=xoxe-123-secret"
    export = slack({"text": f"see <{url}>", "files": [{"url_private": url}]}, {"text": url, "ts": "soon"})
    passed = list(read_exports([("x", io.BytesIO(zipped(export)))], Reading()))
    assert len(passed) == 2
    assert not any(b"secret" in arrival.body for arrival in passed)


def test_a_folder_reads_as_its_zip_does_and_a_bad_day_loses_no_other(tmp_path):
    export = {"général/2025-03-03.json": '[{"type": "mess'} | slack({"text": "hi"})
    for name, content in export.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(as_bytes(content))
    reading, packed = Reading(), read(zipped({f"Acme/{name}": content for name, content in export.items()}))
    assert [json.loads(arrival.body) for arrival in read_exports([("x", tmp_path)], reading)] == packed.events
    assert packed.column("text") == ["hi"]
    assert "2025-03-03.json:1: the file is cut off" in reading.tally.failures[0]
