"""Edits between two exports that give no message ids."""

import json
import os
from itertools import permutations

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


def meta_export(said):
    lines = [{"sender_name": "Ann", "timestamp_ms": 1741072500000 + 60_000 * n, "content": text} for n, text in said]
    lines = [line | {"is_unsent": line["content"] is None} for line in lines]
    return json.dumps({"participants": [], "messages": lines[::-1], "thread_path": "inbox/bob_1234567890"})


def signal_export(said):
    rest = {"sender": "Bob", "quote": "", "reactions": []}
    lines = ({"date": f"2025-03-04T10:{15 + n}:00", "body": text, "deleted": text is None} | rest for n, text in said)
    return "".join(json.dumps(line) + "\n" for line in lines)


def imazing_export(said):
    edited = {"Oslo": "", "Riga": "2025-03-04 10:16:00", "Rome": "2025-03-04 10:17:00"}
    rows = (f"Bob,2025-03-04 10:{15 + n}:00,{edited.get(text, '')},Incoming,Bob,{text}\n" for n, text in said)
    return "Chat Session,Message Date,Edited Date,Type,Sender Name,Text\n" + "".join(rows)


def texts_after(retold, space, *exports):
    """Each export is its content and the day on which its file was written."""
    paths = [retold.folder / space / str(number) / "Bob" / "data.json" for number in range(len(exports))]
    for path, (content, day) in zip(paths, exports, strict=True):
        path.parent.mkdir(parents=True)
        path.write_text(content)
        os.utime(path, (1741072500 + day * 86400,) * 2)
    assert retold.json("ingest", *map(str, paths), "--space", space)["rejected"] == 0
    return retold.values("SELECT text FROM messages WHERE space = %s ORDER BY sent_at", space)


def test_the_newest_text_stays_in_whatever_order_exports_are_imported(retold):
    for export in (meta_export, signal_export, imazing_export):
        # A file's time counts only among exports that end with the same message, since copying changes it.
        first = export([(0, "Oslo")]), 9
        second, third = ((export([(0, text), (1, "hi")]), day) for text, day in (("Riga", 2), ("Rome", 3)))
        for number, order in enumerate(((third, first, second), (first, third, second), (second, first, third))):
            assert texts_after(retold, f"{export.__name__}{number}", *order) == ["Rome", "hi"]


def test_a_copy_of_an_older_export_does_not_pass_for_a_newer_one(retold):
    old, marked = meta_export([(0, "Oslo")]), meta_export([(0, "Riga (edited)")])
    assert texts_after(retold, "marked", (marked, 1), (old, 2)) == ["Riga"]
    texts = enumerate(("Oslo", "Riga", "Rome", "Riga"))
    assert texts_after(retold, "again", *((signal_export([(0, text)]), day) for day, text in texts)) == ["Rome"]


def test_an_export_whose_last_message_was_deleted_is_still_the_newer(retold):
    for export in (meta_export, signal_export):
        old, new = export([(0, "Oslo"), (1, "hi")]), export([(0, "Riga"), (1, None)])
        assert texts_after(retold, export.__name__, (old, 1), (new, 2)) == ["Riga", "hi"]
        old = export([(0, "Oslo"), (1, None)])
        assert texts_after(retold, f"{export.__name__}2", (new, 2), (old, 1)) == ["Riga"]


def whatsapp_export(*said):
    """Each is a minute and a text. A star stands for the edited mark."""
    lines = (f"24/03/25, 10:0{minute} - Ann: {text}\n" for minute, text in ((0, "hello"), *said))
    return "".join(lines).replace("*", " <This message was edited>")


def test_whatsapps_newest_text_stays_in_whatever_order_exports_are_imported(retold):
    first = whatsapp_export((1, "Oslo")), 9
    second = whatsapp_export((1, "Riga*"), (1, "same minute")), 8
    third = whatsapp_export((1, "Rome*"), (1, "same minute"), (2, "bye")), 7
    for number, order in enumerate(permutations((first, second, third))):
        assert texts_after(retold, f"s{number}", *order) == ["Rome", "bye", "hello", "same minute"], number


def test_whatsapp_exports_that_end_in_one_minute_are_told_apart_by_the_mark_and_the_files_time(retold):
    plain, once, twice = (whatsapp_export((1, text)) for text in ("Oslo", "Riga*", "Rome*"))
    with_seconds = "[24/03/25, 10:00:05] Ann: hello\n[24/03/25, 10:01:30] Ann: Oslo\n"
    assert texts_after(retold, "mark", (once, 1), (plain, 2), (with_seconds, 3)) == ["Riga", "hello"]
    assert texts_after(retold, "seconds", (with_seconds, 2), (once, 1)) == ["Riga", "hello"]
    assert texts_after(retold, "time", (twice, 2), (once, 1)) == ["Rome", "hello"]


def test_a_whatsapp_edit_counts_although_its_export_ends_earlier(retold):
    old, new = whatsapp_export((1, "Oslo"), (2, "since removed")), whatsapp_export((1, "Riga*"))
    for number, order in enumerate(permutations(((old, 1), (new, 2)))):
        assert texts_after(retold, f"s{number}", *order) == ["Riga", "hello", "since removed"]
