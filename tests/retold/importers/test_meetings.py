"""Reading Zoom's chats and WebVTT transcripts."""

import unicodedata
from datetime import datetime

import pytest

from tests.retold.importers.exports import read

START = datetime(2025, 3, 24, 10)


@pytest.mark.parametrize(
    "header",
    [
        "2025-03-24 10:15:00 From Li An Wu to Everyone:\n\t",
        "03/24/2025 10:15 AM From Li An Wu (she/her) To Everyone:\n\t",
        "10:15:00\t From  Li An Wu : ",
        "10:15:00 Von Li An Wu an Alle:\n\t",
        "10:15:00  Li An Wu 对 所有人:\n\t",
        "00:15:00\tLi An Wu:\t",
    ],
)
def test_each_layout_of_a_zoom_chat_gives_the_sender_and_time(header):
    found = read(f"{header}note: hi\n", meeting_start=START)
    assert (found.said, found.column("sent_at")) == ([("Li An Wu", "note: hi")], ["2025-03-24T10:15:00"])
    assert found.events[0]["chat"].count(":") == 1


def test_a_private_line_is_in_a_chat_of_its_two_people():
    parties = ["Host: Ann to Everyone", "Bob to Mary A Ray (direct message)", "Mary A Ray to Bob(Privately)"]
    parties += ["Bob to Cy (direct message)"]
    found = read("".join(f"2025-03-24 10:15:0{n} From {who}:\n\thi\n\n" for n, who in enumerate(parties)))
    chats = found.column("chat")
    assert [name for name, _ in found.said] == ["Host: Ann", "Bob", "Mary A Ray", "Bob"]
    assert chats[1] == chats[2] and len(set(chats)) == 3


def test_a_reply_loses_its_quote_a_reaction_is_skipped_and_midnight_passes():
    found = read(
        "23:59:00 From Ann to Everyone:\n\tI live in Oslo now\n"
        '23:59:30 From Bob to Everyone:\n\tReacted to "I live in..." with 👍\n'
        '00:01:00 From Bob to Everyone:\n\tReplying to "I live in Os..."\n\t\n\tNice\n',
        "2025-03-24 23.30.00 Weekly.txt",
    )
    assert (found.said[1:], found.tally.skipped) == ([("Bob", "Nice")], {"service": 1})
    assert (found.events[1]["reply_to"], found.events[1]["sent_at"]) == (found.events[0]["id"], "2025-03-25T00:01:00")
    assert found.events[0]["chat_title"] == "Weekly"


def test_a_zoom_chat_in_an_unknown_language_is_not_taken_for_whatsapp():
    found = read("2025-03-24 10:15:00 Kimden Ann Kime Herkes:\n\thi\n")
    assert not found.events and "a Zoom chat in a language" in found.refusal


def transcript(*cues):
    return "WEBVTT\n\nNOTE made up\n\n" + "".join(
        f"{n}\n00:00:0{n}.000 --> 00:00:0{n + 1}.000\n{cue}\n\n" for n, cue in enumerate(cues)
    )


@pytest.mark.parametrize(
    "cues",
    [
        ("Ann Lee: I live in", "Ann Lee: Oslo.", "bob ray: Tea & cake"),
        ("<v Ann Lee>I live\nin</v>", "<v Ann Lee><b>Oslo</b>.</v>", "<v.loud bob ray>Tea &amp; cake"),
    ],
)
def test_a_sentence_over_several_cues_is_one_message_of_its_speaker(cues):
    found = read(transcript(*cues), "GMT20250324-100000_Recording.transcript.vtt")
    assert found.said == [("Ann Lee", "I live in Oslo."), ("bob ray", "Tea & cake")]
    assert found.column("sent_at") == ["2025-03-24T10:00:00+00:00", "2025-03-24T10:00:02+00:00"]


def test_captions_with_no_speaker_are_nobodys_and_a_guessed_date_is_announced():
    found = read(transcript("I live in Oslo.", "Note: it rains.", "The plan is: stay."))
    assert found.column("text") == ["I live in Oslo.", "Note: it rains.", "The plan is: stay."]
    assert {sender["role"] for sender in found.column("sender")} == {"system"}
    assert "--meeting-start" in found.tally.warnings[0]


@pytest.mark.parametrize(
    "export", ["2025-03-24 10:15:00 From Zoë Ek to Bob (direct message):\n\tZürich\n", transcript("Zoë Ek: Zürich")]
)
def test_a_meeting_saved_again_gives_the_same_events(export):
    copies = (
        export.replace(" ", "\xa0"),
        unicodedata.normalize("NFD", export),
        export.replace("\n", "\r\n").encode("utf-16"),
    )
    first = read(export, meeting_start=START)
    assert first.said == [("Zoë Ek", "Zürich")]
    assert [read(copy, meeting_start=START).events for copy in copies] == [first.events] * 3


def test_meet_names_a_speaker_above_the_words_and_a_subtitles_noise_is_nobody():
    def said(*cues):
        text = "".join(f"\n00:0{n}.000 --> 00:0{n}.900\n{cue}\n" for n, cue in enumerate(cues))
        return read(f"WEBVTT\n{text}", meeting_start=START).said

    assert said("(Ann Lee)\nI live in Riga.\n(Bob)\nI don't.") == [("Ann Lee", "I live in Riga."), ("Bob", "I don't.")]
    assert {name for name, _ in said("(Laughter)\nWell.", "Hello.")} == {"Unknown speaker"}


@pytest.mark.parametrize(
    ("name", "offset"),
    [
        ("Sync (2025-03-24 10:00 GMT+2)", "+02:00"),
        ("Sync (2025-03-24 10_00 GMT-3_30)", "-03:30"),
        ("Sync-20250324_100000UTC", "+00:00"),
    ],
)
def test_the_zone_in_a_files_name_is_the_meetings(name, offset):
    [event] = read("WEBVTT\n\n00:00.000 --> 00:01.000\n<v Ann>Hi.\n", f"{name}.vtt").events
    assert (event["sent_at"], event["chat_title"]) == (f"2025-03-24T10:00:00{offset}", "Sync")


def test_another_speakers_word_does_not_break_an_utterance():
    cues = [("12-0", "Ann>I live in"), ("13-0", "Bob>Yeah."), ("12-1", "Ann>Riga.")]
    text = "".join(f"\nab/{key}\n00:0{n}.000 --> 00:0{n}.900\n<v {cue}\n" for n, (key, cue) in enumerate(cues))
    assert read(f"WEBVTT\n{text}", meeting_start=START).said == [("Ann", "I live in Riga."), ("Bob", "Yeah.")]
