"""What holds for every kind of export."""

import io
import json
from datetime import datetime

import pytest

from retold.importers.exports import read_exports
from retold.importers.options import ImportOptions
from retold.importers.reading import Reading
from retold.importers.sources import MAX_LINE, MIB
from tests.events import post
from tests.retold.importers.exports import chatgpt, email, mbox, read, slack, telegram_chat, telegram_message, zipped

EVENTS = [post(1, "Ann", "Café à Köln"), post(2, "Bob", "déjà vu")]
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)


@pytest.mark.parametrize(
    "saved",
    [
        LINES.encode("utf-16"),
        LINES.replace("\n", ",\r\n\r\n"),
        LINES.replace("\n", ""),
        LINES.replace('"sent_at"', '"SentAt"').replace('"text"', '"Message"'),
        EVENTS,
        f"```json\n{LINES}```",
        f"// from a script\n{json.dumps(EVENTS, indent=1)}",
        json.dumps(EVENTS),
        {"messages": EVENTS},
        "".join(json.dumps(event, indent=2) for event in EVENTS),
        zipped({"events.jsonl": LINES, "__MACOSX/._events.jsonl": "x"}),
    ],
)
def test_events_read_alike_however_they_were_saved(saved):
    found = read(saved)
    assert (found.events, found.tally.failures) == (EVENTS, [])


def test_events_in_a_code_page_are_read_with_a_warning():
    events = [post(1, "Ann", "J'habite à Genève, près de la forêt"), post(2, "Bob", "déjà vu")]
    found = read("".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events).encode("cp1252"))
    assert found.events == events
    assert "read as cp1252" in found.tally.warnings[0]


def test_a_few_words_in_two_languages_may_need_the_flag_that_the_warning_names():
    assert "give --encoding" in read(LINES.encode("cp1252")).tally.warnings[0]
    assert read(LINES.encode("cp1252"), encoding="cp1252").events == EVENTS


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("<!DOCTYPE html><html>", "choose JSON"),
        (zipped({"messages.html": "<html>"}), "choose JSON"),
        (zipped({"xl/workbook.xml": ""}), "save it as CSV"),
        (zipped({"_chat.txt": "x"})[:40], "cut off"),
        (b"\x1f\x8b\x08", "unpack"),
        ("Dear diary,\ntoday", "--format"),
        ({"name": "left-pad", "version": "1"}, "unknown format"),
        (slack({"text": "hi"})["général/2025-03-04.json"], "whole export"),
        (zipped({"_chat.txt": " " * 40 * MIB}), "unpacks to 40 MiB"),
        (json.dumps(EVENTS)[:-1] + "," + "[" * 300 + "]" * 301, "nested more than 200"),
        (json.dumps(telegram_chat(telegram_message(1, "a")))[:-2] + "," + "[" * 99_999, "nested more than 200"),
        ("24/03/25, 10:00 - Ann: a\n" * 2 + "x" * (MAX_LINE + 1), "export:3: a line is longer"),
        ("24/03/25, 10:00 - Ann: a\n" + ("x" * MIB + "\n") * 5, "export:1: a message is longer"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_that_cannot_be_read_is_refused_whole_with_what_to_do(content, advice):
    found = read(content)
    assert found.events == []
    assert advice in found.refusal


def test_an_ambiguous_date_in_json_costs_only_its_own_event():
    events = [EVENTS[0] | {"sent_at": "03/04/2025 10:00"}, EVENTS[1]]
    assert read(events).events == EVENTS[1:]
    assert "--date-order" in read(events).problems[0]
    assert read(events, date_order="mdy").column("sent_at")[0] == "2025-03-04T10:00:00"


def damaged(value, junk):
    """Each copy of the value that has junk in one place."""
    yield junk
    if isinstance(value, dict):
        yield from (value | {key: copy} for key in value for copy in damaged(value[key], junk))
    if isinstance(value, list):
        yield from ([copy, *value[1:]] for copy in damaged(value[0], junk))


@pytest.mark.parametrize("junk", [None, 10**30, "x", [[1]], {"a": {}}])
def test_no_field_of_the_wrong_type_crashes_a_reader(junk):
    book = {"list": [{"first_name": "Ann", "phone_number": "123", "date": "2020-01-01T00:00:00"}]}
    said = telegram_message(1, [{"type": "mention_name", "text": "a", "user_id": 2}], reply_to_message_id=1)
    author = {"id": "1", "name": "a"}
    posted = {"id": "1", "timestamp": "2025-03-04T10:00Z", "content": "a", "author": author, "mentions": [author]}
    turn = {"uuid": "1", "sender": "human", "content": [{"type": "text", "text": "a"}], "created_at": "2025-03-04"}
    exports = [
        {"personal_information": {"user_id": 1}, "contacts": book, "chats": {"list": [telegram_chat(said)]}},
        {"guild": {}, "channel": {"id": "1", "name": "a", "type": "b"}, "messages": [posted]},
        chatgpt(("a", "root", "user", ["a"]), current="a"),
        [{"uuid": "c", "name": "a", "chat_messages": [turn]}],
        [{"from": "a", "user_id": 1, "date": "24.03.2025", "time": "10:00", "message": "a", "type": "message"}],
    ]
    files = [json.dumps(copy).encode() for export in exports for copy in damaged(export, junk)]
    workspace = slack({"text": "<@U1>", "edited": {"ts": "1"}})
    for copy in list(damaged(workspace, junk))[1:]:
        files.append(zipped({name: json.dumps(content) for name, content in copy.items()}))
    reading = Reading(ImportOptions(me=("Ann",), since=datetime(2000, 1, 1)))
    assert list(read_exports([("f", io.BytesIO(file)) for file in files], reading))
    assert reading.tally.failures


def ingested(retold, name, content, *flags):
    (retold.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    done = retold.json("ingest", name, *flags)
    return done["accepted"], done["duplicates"]


def test_a_bad_file_loses_no_other_and_the_summary_says_what_was_skipped(retold):
    (retold.folder / "a.html").write_text("<html>")
    export = json.dumps(telegram_chat(telegram_message(1, "I live in Oslo"), telegram_message(2, "", photo="x")))
    done = retold.run("ingest", "a.html", "-", "gone.json", "--until", "2025-03-04", stdin=export[:-2].encode())
    assert (done.code, done.out) == (1, "1 accepted, 0 duplicates, 0 rejected, 1 skipped (1 media)\n")
    notices = [line for line in done.err.splitlines() if not line.endswith(" left")]  # a slow import shows progress
    assert [line.split(":")[0] for line in notices] == ["a.html", "stdin", "gone.json"]
    assert retold.facts() == [("Ann", "city", "Oslo")]


def test_a_later_whatsapp_export_finds_its_chat_and_takes_an_edit_as_an_edit(retold):
    first = "24/03/25, 09:00 - Cy: hi\n24/03/25, 10:00 - Bob: ok\n24/03/25, 10:00 - Bob: ok\n"
    assert ingested(retold, "a.txt", first + "24/03/25, 10:00 - Ann: I live in Oslo\n") == (4, 0)
    later = (
        "[3/24/25, 10:00:01 AM] Bob: ok\n" * 2 + "[3/24/25, 10:00:09 AM] Ann: I live in Riga <This message was edited>"
    )
    assert ingested(retold, "b.txt", later) == (1, 2)
    assert ingested(retold, "b.txt", later, "--tz", "Asia/Tokyo") == (0, 3)
    assert retold.json("ingest", "a.txt")["accepted"] == 0
    assert ingested(
        retold, "c.txt", first + "24/03/25, 10:00 - Ann: I live\u00a0in Riga <This message was edited>"
    ) == (0, 4)
    assert retold.facts("fact_history") == [("Ann", "city", "Riga")]


def test_a_renamed_user_changes_nothing_and_a_continued_answer_is_an_edit(retold):
    assert ingested(retold, "s.zip", zipped(slack({"text": "hi <@U1>"}))) == (1, 0)
    assert ingested(retold, "s.zip", zipped(slack({"text": "hi <@U1>"}, name="Ann Roe"))) == (0, 1)
    short = json.dumps(chatgpt(("a", "root", "assistant", ["One"]), current="a"))
    full = json.dumps(chatgpt(("a", "root", "assistant", ["One, two"]), current="a", updated=1741080000))
    assert [ingested(retold, "c.json", export)[0] for export in (short, full, full, short)] == [1, 1, 0, 0]
    assert retold.values("SELECT text FROM messages") == ["One, two", "hi @Ann Lee"]


def test_contacts_again_add_nothing_and_a_changed_cell_supersedes(retold):
    retold.ingest(post(1, "Ann Lee", "I am vegan"))
    contacts = "name,company,phone\nAnn Lee,Norvik,+49 151 12345678\n"
    assert [ingested(retold, "c.csv", contacts) for _ in range(2)] == [(2, 0), (0, 2)]
    assert ingested(retold, "c.csv", contacts.replace("Norvik", "Lumora")) == (1, 1)
    assert [value for _, _, value in retold.facts()] == ["Lumora", "vegan", "+4915112345678"]
    assert len(set(retold.values("SELECT entity_id FROM current_facts"))) == 1
    retold.json("erase", "--entity", "Ann Lee", "--yes")
    assert ingested(retold, "c.csv", contacts) == (0, 0)


def test_csv_output_holds_no_formula_and_no_escape(retold):
    query = r"""SELECT '=1+1' AS "@a", -5 AS n, E'x\x1b[2J\ny;=2' AS t, ' +3' AS s, NULL AS z"""
    assert retold.run("sql", "--csv", query).out == "'@a,n,t,s,z\n'=1+1,-5,\"x\\x1b[2J\ny;'=2\",' +3,\n"


def test_the_other_date_order_is_refused_and_the_advice_puts_it_right(retold):
    chat = "03/04/25, 10:00 - Ann: hi\n03/04/25, 10:01 - Bob: I live in Oslo\n"
    assert ingested(retold, "WhatsApp Chat with Bob.txt", chat, "--date-order", "mdy") == (2, 0)
    again = ("ingest", "WhatsApp Chat with Bob.txt", "--date-order", "dmy")
    done = retold.run(*again)
    assert done.code == 1 and "`retold erase --chat wa:Bob`" in done.err and "--chat-id 'wa:Bob 2'" in done.err
    retold.json("erase", "--chat", "wa:Bob", "--yes")
    assert retold.json(*again, "--chat-id", "wa:Bob 2")["accepted"] == 2
    assert retold.values("SELECT DISTINCT to_char(sent_at, 'MM-DD') FROM messages") == ["04-03"]


def test_a_meeting_and_a_thread_that_come_again_add_only_what_is_new(retold):
    cues = "WEBVTT\n\n00:01.000 --> 00:02.000\nAnn: hi\n"
    assert ingested(retold, "a.vtt", cues, "--meeting-start", "2025-03-04T10:00", "--tz", "Asia/Tokyo") == (1, 0)
    assert ingested(retold, "b.vtt", cues.replace("\n", "\r\n")) == (0, 1)
    assert retold.values("SELECT sent_at = '2025-03-04 01:00:01+00' FROM messages") == [True]
    emails = [email("hi", own, more=f"In-Reply-To: <{parent}@x>\n") for parent, own in ("bc", "ab")]
    assert ingested(retold, "a.eml", emails[0]) == (1, 0)
    assert ingested(retold, "a.mbox", mbox(*emails, email("hi", "a"))) == (2, 1)
    assert len(retold.values("SELECT DISTINCT chat FROM messages WHERE chat LIKE 'mail:%'")) == 1
