"""Edits between two exports that give no message ids."""

import json

from tests.retold.importers.exports import zipped


def exports(text, *, later):
    """Bob's line never changes. In iMazing, Cy's is another message of the same minute, with no edit date."""
    said = [("Me", text), ("Bob", "hi")]
    meta = [{"sender_name": name, "timestamp_ms": 1741072500000, "content": words} for name, words in said]
    rest = {"date": "2025-03-04T10:15:00", "quote": "", "reactions": []}
    imazing = (
        "Chat Session,Message Date,Edited Date,Type,Sender Name,Text\n"
        f"Bob,2025-03-04 10:15:00,{'2025-03-04 10:16:00' * later},Outgoing,,{text}\n"
        "Bob,2025-03-04 10:15:00,,Incoming,Bob,hi\n"
        f"Bob,2025-03-04 10:15:00,,Incoming,Cy,{'two' if later else 'one'}\n"
    )
    apps = zipped(
        {
            "message_1.json": {"participants": [], "messages": meta, "thread_path": "inbox/bob_1234567890"},
            "Bob/data.json": "".join(json.dumps({"sender": name, "body": words} | rest) + "\n" for name, words in said),
        }
    )
    return zipped({"Messages.csv": imazing}), apps


def test_a_message_that_changed_between_two_exports_is_edited(retold):
    old, new = ["old1.zip", "old2.zip"], ["new1.zip", "new2.zip"]
    contents = (*exports("I live in Oslo", later=False), *exports("I live in Riga", later=True))
    for name, content in zip(old + new, contents, strict=True):
        (retold.folder / name).write_bytes(content)
    results = [retold.json("ingest", *names, "--me", "Ann") for names in (old, new, new + old)]
    assert [(result["accepted"], result["rejected"]) for result in results] == [(7, 0), (4, 0), (0, 0)]
    texts = retold.values("SELECT text FROM messages ORDER BY 1")
    assert sorted(texts) == ["I live in Riga"] * 3 + ["hi"] * 3 + ["one", "two"]
