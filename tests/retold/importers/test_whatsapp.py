"""Reading WhatsApp's exports."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.retold.importers.exports import read, zipped


@pytest.mark.parametrize(
    "header",
    [
        "24/03/2025, 21:05 - ",
        "3/24/25, 9:05\u202fPM - ",
        "24/3/25 9:05 p.\xa0m. - ",
        "\u200e[24.03.25, 21:05:00] ",
        "[2025/3/24 晚上9:05:00] ",
        "2025/3/24 下午9:05 - ",
        "2025. 3. 24. 오후 9:05 - ",
        "2025년 3월 24일 오후 9:05 - ",
        "24.3.2025 klo 21.05 - ",
        "24.03.25, 9:05 abends - ",
        "24.03.2025 г., 21:05 - ",
        "24/03/2025 à 21:05 - ",
        "24.03.2025 ÖS 9:05 - ",
        "24/3/25, रात 9:05 - ",
        "21:05, 24/03/2025 - ",
        "[9:05 PM, 3/24/2025] ",
        "24.03.25 21.05.00: ",
        "24. 3. 2025. 21:05:00 ",
        "[03/2025/24, 21:05:00] ",
        "\u200f٢٤\u200f/٣\u200f/٢٠٢٥، ٩:٠٥ م - ",
        "۱۴۰۴/۱/۴،\u200f ۲۱:۰۵ - ",
        "24/3/68 21:05 - ",
        "[24/3/2568 BE, 21:05:00] ",
        "[24/09/1446 AH, 9:05:00 PM] ",
    ],
)
def test_every_locale_gives_the_same_time_and_the_same_id(header):
    [event], [plain] = read(f"{header}Ann: hello\r\n").events, read("2025-03-24, 21:05 - Ann: hello").events
    assert event == plain
    assert event["sent_at"] == "2025-03-24T21:05:00"


def test_a_name_of_one_letter_is_no_part_of_the_day():
    assert read("24. 3. 2025. 9:05:00 p: hi").said == [("p", "hi")]


def test_the_id_of_a_line_never_changes():
    assert read("24/03/25, 10:00 - Ann: see you\n" * 2).column("id") == [
        "20250324T1000-2745745aa06de188",
        "20250324T1000-2745745aa06de188-2",
    ]


def test_dates_that_read_both_ways_are_refused_until_the_order_is_given():
    chat = "03/04/25, 10:00 - Ann: a\n05/06/25, 10:00 - Ann: b\n"
    assert "--date-order" in read(chat).refusal
    assert read(chat).events == []
    assert read(chat, date_order="mdy").column("sent_at")[0] == "2025-03-04T10:00:00"


@pytest.mark.parametrize(
    ("dates", "first"),
    [
        (["03/04/25", "03/25/25"], "2025-03-04"),
        (["11/03/25", "01/04/25"], "2025-03-11"),
        (["6/30/23", "30/6/2023"], "2023-06-30"),
        (["25/03/24", "25/04/20", "25/05/19"], "2025-03-24"),
    ],
)
def test_the_order_is_told_from_the_whole_file(dates, first):
    assert read("".join(f"{date}, 10:00 - Ann: a\n" for date in dates)).column("sent_at")[0][:10] == first


def test_a_file_that_ends_within_a_date_is_called_cut_off():
    found = read("24/03/25, 10:00 - Ann: a\n24/03/25, 1")
    assert found.said == [("Ann", "a")]
    assert "export:2: the file is cut off" in found.refusal


def test_an_unknown_part_of_the_day_is_rejected_and_not_guessed():
    found = read("24/03/25, 10:00 - Ann: a\n24/03/25, 9:05 zork - Ann: b\n")
    assert found.said == [("Ann", "a")]
    assert "export:2" in found.problems[0]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("Ann added Bob", "service"),
        ('Ann changed the subject to "Trip: Rome"', "service"),
        ("Ann ha canviat el tema a «Viatge: Roma»", "service"),
        ("Ann: Missed voice call", "service"),
        ("Ann: <Media omitted>", "media"),
        ("Ann: <Без медиафайлов>", "media"),
        ("Ann: <Mitjans exclosos>", "media"),
        ("Ann: IMG-20250324-WA0001.jpg (fitxer adjunt)", "media"),
        ("Ann: Standort: https://maps.google.com/?q=1.5,2.5", "media"),
        ("Ann: POLL:\nLunch?\nOPTION: yes (1 vote)", "media"),
        ("Ann: Se eliminó este mensaje.", "deleted"),
        ("Ann: ", "empty"),
    ],
)
def test_what_android_wrote_is_skipped_and_counted(body, kind):
    found = read(f"24/03/25, 10:00 - {body}\n")
    assert (found.events, found.tally.skipped) == ([], {kind: 1})


def test_ios_marks_its_own_words_in_any_language_and_captions_stay():
    bodies = [
        "Family: \u200eUjumbe na simu zimefumbwa mwisho hadi mwisho.",
        "Ann: \u200eBild weggelassen",
        "Ann: imagen omitida",
        "Ann: Lecker \u200eBild weggelassen",
        "Ann: Plan.pdf • \u200e5 Seiten \u200e<Anhang: 00000008-Plan.pdf>",
        "~\u202fBob: later \u200e<Ujumbe huu umehaririwa>",
        "\u202a+44 7700\u2011900123\u202c: hi @\u2068Ann\u2069",
    ]
    found = read(zipped({"_chat.txt": "".join(f"[24.03.25, 10:00:00] {body}\r\n" for body in bodies), "a.jpg": "x"}))
    assert found.said == [("Ann", "Lecker"), ("Ann", ""), ("Bob", "later"), ("+44 7700\u2011900123", "hi @Ann")]
    assert found.events[1]["attachments"] == [{"kind": "file", "name": "Plan.pdf"}]
    assert (found.events[3]["sender"]["id"], found.events[3]["mentions"][0]["id"]) == ("wa:+447700900123", "wa:ann")
    assert set(found.column("chat")) == {"wa:Family"}


@pytest.mark.parametrize(
    "text",
    [
        "<3",
        "<insert joke here>",
        "I omitted that",
        "see example.com (my site)",
        "note: buy milk",
        "look:\n[24.03.25, 09:00:00] Bob: I am vegan",
        "we meet\n25/03/25 10:00 at the office",
    ],
)
def test_words_that_only_look_like_whatsapps_stay(text):
    assert read(f"24/03/25, 09:00 - Ann: <Media omitted>\n24/03/25, 10:00 - Ann: {text}\n").said == [("Ann", text)]


@pytest.mark.parametrize(
    "name", ["WhatsApp Chat with Bob.txt", "WhatsApp-Chat mit Bob (2).txt", "WhatsApp Chat - Bob.zip"]
)
def test_the_chat_is_named_alike_in_every_language_and_zone(name):
    line = "24/03/25, 10:00 - Ann: hi"
    [event] = read(
        zipped({"_chat.txt": line}) if name.endswith("zip") else line, name, zone=ZoneInfo("Asia/Tokyo")
    ).events
    assert event["chat"] == "wa:Bob"
    assert event["id"] == read(line).events[0]["id"]


TEXTS = st.lists(st.sampled_from(["ok", "да", "a: b", "1/2", "🙂 - x"]), min_size=1, max_size=3).map("\n".join)
CHATS = st.lists(st.tuples(st.sampled_from([0, 0, 1, 700, 50_000]), st.sampled_from(["Ann", "李"]), TEXTS), min_size=1)
FORMS = ["%d/%m/%Y, %H:%M - ", "%m/%d/%y, %I:%M\u202f%p - ", "[%d.%m.%y, %H:%M:07] ", "[%H:%M, %Y-%m-%d] "]


@settings(max_examples=60)
@given(
    CHATS, st.sampled_from(FORMS), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"])
)
def test_any_chat_comes_back_whole_with_ids_that_outlast_a_later_start(chat, form, encoding, ending):
    at, lines = datetime(2024, 12, 30, 23, 59), []
    for minutes, sender, text in chat:  # the first date settles the order of day and month
        lines.append((at, sender, text))
        at += timedelta(minutes=minutes)

    def export(lines, form):
        written = "".join(f"{at:{form}}{sender}: {text}\n" for at, sender, text in lines)
        return read(written.replace("\n", ending).encode(encoding), chat_id="c")

    whole = export(lines, form)
    assert whole.said == [line[1:] for line in lines]
    assert [sent_at[:16] for sent_at in whole.column("sent_at")] == [line[0].isoformat()[:16] for line in lines]
    texts = dict(zip(whole.column("id"), whole.column("text"), strict=True))
    assert len(texts) == len(lines)
    later = export(lines[len(lines) // 2 :], FORMS[3])
    assert [texts[key] for key in later.column("id")] == later.column("text")


@settings(max_examples=100)
@given(st.text("0123456789/.:,-[] \nAp<>\u200e٣", max_size=60))
def test_no_line_crashes_the_reader(junk):
    assert read(f"24/03/25, 10:00 - Ann: hi\n24/03/25, 10:01 - Bob: x{junk}\n{junk}", date_order="dmy").said[0] == (
        "Ann",
        "hi",
    )


@pytest.mark.parametrize(
    "header", ["[5/9/R6, 08:15:00] ", "[R6/05/09 8:15:00] ", "令和6年5月9日 8:15 - ", "[5/9/6 R, 8:15:00 AM] "]
)
def test_a_japanese_era_year_is_read_with_the_month_first(header):
    assert read(f"{header}Ann: hi\n").column("sent_at") == ["2024-05-09T08:15:00"]


def test_an_era_date_is_day_first_where_the_file_shows_it():
    found = read("[30/4/H31, 08:15:00] Ann: a\n[1/5/R1, 08:15:00] Ann: b\n")
    assert [at[:10] for at in found.column("sent_at")] == ["2019-04-30", "2019-05-01"]
