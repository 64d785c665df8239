"""Edits between two exports that give no message ids."""

import json
import os
import zipfile
from itertools import permutations

import pytest

from tests.retold.importers.exports import read, zipped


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


def download(month, day):
    return f"facebook-ann-2025-{month:02}-{day:02}-Ab3dEf7h.zip"


def test_a_message_that_changed_between_two_exports_is_edited(retold):
    old, new = ["old.zip", download(3, 4)], ["new.zip", download(3, 5)]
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
    """Each export is its content and the day of April that its name gives."""
    paths = [retold.folder / space / download(4, day + 1) for _, day in exports]
    paths[0].parent.mkdir()
    for path, (content, _) in zip(paths, exports, strict=True):
        path.write_bytes(zipped({"Bob/data.json": content}))
    assert retold.json("ingest", *map(str, paths), "--space", space)["rejected"] == 0
    return retold.values("SELECT text FROM messages WHERE space = %s ORDER BY sent_at", space)


def test_the_newest_text_stays_in_whatever_order_exports_are_imported(retold):
    for export in (meta_export, signal_export, imazing_export):
        # A date counts only among exports that end with the same message.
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
        assert texts_after(retold, export.__name__, (old, 2), (new, 1)) == ["Riga", "hi"]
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


def test_whatsapp_exports_that_end_in_one_minute_are_told_apart_by_the_mark_and_the_date(retold):
    plain, once, twice = (whatsapp_export((1, text)) for text in ("Oslo", "Riga*", "Rome*"))
    with_seconds = "[24/03/25, 10:00:05] Ann: hello\n[24/03/25, 10:01:30] Ann: Oslo\n"
    assert texts_after(retold, "mark", (once, 1), (plain, 2), (with_seconds, 3)) == ["Riga", "hello"]
    assert texts_after(retold, "seconds", (with_seconds, 2), (once, 1)) == ["Riga", "hello"]
    assert texts_after(retold, "time", (twice, 2), (once, 1)) == ["Rome", "hello"]


def test_a_whatsapp_edit_counts_although_its_export_ends_earlier(retold):
    old, new = whatsapp_export((1, "Oslo"), (2, "since removed")), whatsapp_export((1, "Riga*"))
    for number, order in enumerate(permutations(((old, 1), (new, 2)))):
        assert texts_after(retold, f"s{number}", *order) == ["Riga", "hello", "since removed"]


def ingest(retold, content, *flags, name="WhatsApp Chat with Bob.txt", day=0):
    """Gives the texts that are then stored, and the warnings."""
    (path := retold.folder / name).write_text(content)
    os.utime(path, (1743500000 + day * 86400,) * 2)
    done = retold.json("ingest", name, "--tz", "UTC", *flags)
    assert done["rejected"] == 0
    return sorted(retold.values("SELECT text FROM messages WHERE text <> 'hello'")), " ".join(done["warnings"])


@pytest.mark.parametrize("export", [whatsapp_export, lambda said: meta_export([said])], ids=["whatsapp", "meta"])
def test_a_files_time_replaces_no_text_and_the_user_can_say_which_export_is_newest(retold, export):
    mark = "*" * (export is whatsapp_export)
    riga, rome = export((1, f"Riga{mark}")), export((1, f"Rome{mark}"))
    ingest(retold, rome)
    texts, warning = ingest(retold, riga, day=1)
    assert texts == ["Rome"]
    assert "the stored text stays; to take this file's text, give --newest" in warning
    assert ingest(retold, riga, "--newest") == (["Riga"], "")
    assert ingest(retold, rome, day=2) == (["Riga"], "")
    assert ingest(retold, rome, "--newest") == (["Rome"], "")


@pytest.mark.parametrize("name", ["again.zip", "drive-download-20250601T101500Z-001.zip"])
def test_an_old_export_that_was_zipped_again_replaces_no_text(retold, name):
    def imported(name, text, month, *flags):
        with zipfile.ZipFile(retold.folder / name, "w") as archive:
            archive.writestr(zipfile.ZipInfo("message_1.json", (2025, month, 1, 12, 0, 0)), meta_export([(0, text)]))
        warnings = retold.json("ingest", name, *flags)["warnings"]
        return retold.values("SELECT text FROM messages"), " ".join(warnings)

    imported(download(4, 1), "Riga", 4)
    texts, warning = imported(name, "Oslo", 6)
    assert texts == ["Riga"]
    assert "zipping" in warning
    assert "--newest" in warning
    assert imported(download(5, 1), "Rome", 5)[0] == ["Rome"]
    assert imported(name, "Bern", 6, "--newest") == (["Bern"], "")


def test_a_date_in_the_name_tells_exports_apart_unless_it_is_before_their_messages(retold):
    for text, date, stays in (
        ("Oslo", "2025-04-02", "Oslo"),
        ("Riga", "20250401", "Oslo"),
        ("Rome", "2025_04_03", "Rome"),
    ):
        assert ingest(retold, meta_export([(0, text)]), name=f"chat {date}.json")[0] == [stays]
    assert "nothing shows" in ingest(retold, meta_export([(0, "Bern")]), name="chat 2020-01-01.json")[1]


def test_the_text_before_an_edit_that_was_stored_with_no_mark_is_no_second_message(retold):
    """As 0.1.0 stored it."""
    stored = read(whatsapp_export((1, "Riga*"), (1, "same minute"), (2, "bye")), "WhatsApp Chat with Bob.txt").events
    retold.ingest(*({key: value for key, value in event.items() if key != "metadata"} for event in stored))
    for older in (whatsapp_export((1, "Oslo")), whatsapp_export((1, "Oslo"), (1, "same minute"), (2, "bye"))):
        texts, warning = ingest(retold, older)
        assert texts == ["Riga", "bye", "same minute"]
        assert "--newest" in warning
    newer = whatsapp_export((2, "another"), (3, "later"))
    assert ingest(retold, newer, "--chat-id", "wa:Bob") == (["Riga", "another", "bye", "later", "same minute"], "")


@pytest.mark.parametrize("imported", [(0,), (1,), (0, 1)])
def test_no_text_of_an_erased_message_comes_back_from_another_export(retold, imported):
    whatsapp = [whatsapp_export((1, text), (1, "stays")) for text in ("Oslo", "Riga*")]
    meta = [meta_export([(0, "Oslo")]), meta_export([(0, "Riga"), (1, "hello")])]
    signal = [signal_export([(0, "Oslo")]), signal_export([(0, "Riga"), (1, "hello")])]
    for exports in (whatsapp, meta, signal):
        for number in imported:
            ingest(retold, exports[number])
    for found in retold.json("sql", "SELECT chat, message_id FROM messages WHERE text IN ('Oslo', 'Riga')"):
        retold.json("erase", "--chat", found["chat"], "--id", found["message_id"], "--yes")
    for export in (*whatsapp, *meta, *signal):
        assert ingest(retold, export)[0] == ["stays"]


def test_erased_edits_stay_out_and_the_other_messages_of_their_minute_get_in(retold):
    ingest(retold, whatsapp_export((1, "Oslo"), (1, "tea"), (1, "plain")))
    ingest(retold, whatsapp_export((1, "Riga*"), (1, "coffee*"), (1, "plain")))
    retold.json("erase", "--all", "--yes")
    assert ingest(retold, whatsapp_export((1, "Riga*"), (1, "coffee*"), (1, "plain"), (1, "new")))[0] == ["new"]
