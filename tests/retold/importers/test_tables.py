"""Reading CSV and other tables."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.retold.importers.exports import read

CLEAN = "chat,id,sender,sent_at,text\nt,1,Иван,2025-03-24T21:05:00,Привет из Риги\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").encode("cp1251"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.replace("\n", "\r").encode("utf-8-sig"),
        CLEAN.replace(",", ", "),
        "sep=;\nOur chat;;;;\n;;;;\n" + CLEAN.replace(",", ";") + ";;;;\n",
        "Conversation,Message ID,Author,Date,Time,MESSAGE,\nt,1,Иван,24.03.2025,9:05 PM,Привет из Риги,\n",
    ],
)
def test_a_table_as_people_save_it_reads_as_a_clean_one(saved):
    assert read(saved).events == read(CLEAN).events != []


def test_a_code_page_is_named_in_a_warning_and_the_flag_overrides_it():
    assert "read as cp1251" in read(CLEAN.encode("cp1251")).tally.warnings[0]
    for encoding in ("koi8-r", "utf-32"):
        found = read(CLEAN.encode(encoding), encoding=encoding)
        assert (found.events, found.tally.warnings) == (read(CLEAN).events, [])


def test_a_file_that_is_no_text_is_refused_with_the_flag():
    assert "--encoding" in read(bytes(range(32)) * 4).refusal


@pytest.mark.parametrize(
    ("cell", "time"),
    [
        ("3/24/25 9:05 PM", "21:05:00"),
        ("24-Mar-2025 21:05", "21:05:00"),
        ("March 24th, 2025 at 9:05pm", "21:05:00"),
        ("24 марта 2025 г., 21:05", "21:05:00"),
        ("24 de marzo de 2025 21:05", "21:05:00"),
        ("Mon, 24 Mar 2025 21:05:09 -0500", "21:05:09-05:00"),
        ("2025/3/24 12:05 AM", "00:05:00"),
        ("45740.5", "12:00:00"),
    ],
)
def test_times_are_read_in_their_usual_spellings(cell, time):
    assert read(f'sender,sent_at,text\nAnn,"{cell}",hi\n').column("sent_at") == [f"2025-03-24T{time}"]


def test_an_ambiguous_date_stops_the_file_before_its_first_row():
    found = read(CLEAN + "t,2,Ann,03/04/2025 10:00,hi\n")
    assert found.events == []
    assert "export:3: '03/04/2025 10:00'" in found.refusal


def test_a_spilled_row_and_an_open_quote_are_rejected_and_not_misread():
    found = read(CLEAN + 't,2,Ann,2025-03-24,one, two\nt,3,Ann,2025-03-24,"cut of')
    assert found.column("id") == ["1"]
    assert [problem[:20] for problem in found.problems] == ["export:3: more cells", "export:4: a quote is"]


@settings(max_examples=60)
@given(
    st.lists(st.text('aя,;\t"\n |', min_size=1).filter(str.strip), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_text_comes_back_whole_and_equal_rows_get_ids_of_their_own(texts, delimiter, quoting):
    saved = io.StringIO()
    rows = [("From", "Text", "Date"), *(("Ann", text, "2025-03-24") for text in texts * 2)]
    csv.writer(saved, delimiter=delimiter, quoting=quoting).writerows(rows)
    found = read(saved.getvalue())
    assert (found.column("text"), len(set(found.column("id")))) == (texts * 2, len(texts) * 2)


def facts(found):
    return [(event["entity"]["name"], event["predicate"], event["value"]) for event in found.events]


def test_contacts_become_facts():
    found = read(
        "First Name,Last Name,Organization Name,Phone 1 - Value,Birthday,Notes\n"
        "Ann,Lee,Norvik,'+4915112345678 ::: +12025550123,15.03.65,nice\nBob,,n/a,,March 2,\nCy,,,4.91511E+12,,\n"
    )
    assert facts(found) == [
        ("Ann Lee", "company", "Norvik"),
        ("Ann Lee", "phone", "+4915112345678"),
        ("Ann Lee", "phone", "+12025550123"),
        ("Ann Lee", "birthday", "1965-03-15"),
        ("Bob", "birthday", "--03-02"),
    ]
    assert "rounded" in found.problems[0]
    assert "Notes" in found.tally.warnings[0]


def test_namesakes_stay_two_people():
    first, second = read("name,phone\nAnn,111\nAnn,222\n").column("entity")
    assert first["id"] != second["id"]


def test_an_item_comes_in_as_csv_json_and_json_lines_with_its_own_date():
    item = {"type": "item.stated", "id": "1", "entity": "Ann", "predicate": "commitment", "text": "Pay the rent"}
    item |= {"stated_at": "2025-03-04", "date": "25.08.2025", "properties": {"to": "Bob"}}
    table = f'{",".join(item)}\nitem.stated,1,Ann,commitment,Pay the rent,2025-03-04,25.08.2025,"{{""to"": ""Bob""}}"\n'
    for export in (table, [item], json.dumps(item) + "\n"):
        assert read(export).events == [item | {"date": "2025-08-25"}]


@pytest.mark.parametrize(
    ("given", "attachments"),
    [
        ("a.pdf; photos/b.jpg", [{"kind": "file", "name": "a.pdf"}, {"kind": "image", "name": "b.jpg"}]),
        ("https://example.org/b.jpg?token=1", [{"kind": "image", "name": "b.jpg"}]),
        ([{"kind": "image", "description": "a cat"}], [{"kind": "image", "description": "a cat"}]),
        ([{"fileName": "a", "content_type": "audio/ogg", "size": 3}], [{"kind": "audio", "name": "a"}]),
        (2, []),
    ],
)
def test_attachments_come_in_as_people_list_them(given, attachments):
    post = {"chat": "c", "id": "1", "sender": "Ann", "sent_at": "2025-03-04", "text": "hi", "attachments": given}
    cell = given if isinstance(given, str) else json.dumps(given).replace('"', '""')
    for export in (f'{",".join(post)}\nc,1,Ann,2025-03-04,hi,"{cell}"\n', [post], json.dumps(post) + "\n"):
        assert read(export).column("attachments") == [attachments]


def test_a_row_with_only_an_attachment_is_a_message():
    found = read("chat,sender,sent_at,text,attachments\nc,Ann,2025-03-04,,a.pdf\nc,Ann,2025-03-04,,\n")
    assert (len(found.events), found.tally.skipped) == (1, {"empty": 1})
