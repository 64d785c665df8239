"""Reading Telegram's exports."""

import json
from datetime import datetime

from tests.retold.importers.exports import read, zipped
from tests.retold.importers.exports import telegram_chat as chat
from tests.retold.importers.exports import telegram_message as message

ACCOUNT = {
    "personal_information": {"user_id": 1, "first_name": "Ann"},
    "contacts": {
        "list": [{"user_id": 0, "first_name": "Bob", "phone_number": "0049151", "date": "2020-01-01T00:00:00"}]
    },
    "chats": {
        "list": [
            chat(message(1, "mine"), message(2, "his", **{"from": "Bob", "from_id": "user2"})),
            chat(message(1, "news", from_id="channel7"), name="News", type="public_channel", id=7),
            chat(message(3, "beep", from_id="user8"), name="Bot", type="bot_chat", id=8),
        ]
    },
}


def test_a_message_keeps_its_offset_reply_mentions_forward_and_edit():
    parts = ["hi ", {"type": "mention_name", "text": "Bob", "user_id": 2}, {"type": "mention", "text": "@cy"}]
    more = {"reply_to_message_id": 1, "forwarded_from": "Dee", "edited": "2025-03-04T10:16:00"}
    assert read(chat(message(2, parts, edited_unixtime="1741072560", **more))).events == [
        {
            "chat": "tg:42",
            "id": "2",
            "sender": {"id": "tg:1", "name": "Ann"},
            "sent_at": "2025-03-04T10:15:00+03:00",
            "text": "hi Bob@cy",
            "edited_at": "2025-03-04T10:16:00+03:00",
            "reply_to": "1",
            "mentions": [{"id": "tg:2", "name": "Bob"}, {"handle": "cy"}],
            "forwarded_from": {"name": "Dee"},
            "chat_title": "Team",
        }
    ]


def test_an_old_export_has_the_same_sender_and_no_edit_in_1970():
    [event] = read(chat(message(1, "a", from_id=1, date_unixtime=None, edited="1970-01-01T05:00:00"))).events
    assert (event["sender"]["id"], event["sent_at"], event.get("edited_at")) == ("tg:1", "2025-03-04T10:15:00", None)


def test_a_topic_and_another_chats_post_are_no_replies_and_a_nameless_forward_is_a_forward():
    found = read(
        chat(
            message(1, "", type="service", action="topic_created"),
            message(2, "a", reply_to_message_id=1),
            message(3, "b", reply_to_message_id=2, reply_to_peer_id="channel9", forwarded_from=None),
            message(4, "", photo="x.jpg"),
        )
    )
    assert (found.column("reply_to"), found.tally.skipped) == ([None, None], {"service": 1, "media": 1})
    assert found.events[1]["forwarded_from"]


def test_channels_and_bots_come_in_only_when_asked_for_whatever_the_order_of_keys():
    for export in (ACCOUNT, json.dumps(ACCOUNT, sort_keys=True), zipped({"Export/result.json": ACCOUNT})):
        assert read(export).tally.skipped == {"channel": 1, "bot": 1}
    assert read(ACCOUNT, channels=True, bots=True).column("text")[:4] == ["mine", "his", "news", "beep"]
    assert read(ACCOUNT, chats=("news",)).column("text") == ["news"]


def test_a_contact_is_a_phone_fact_about_the_sender_of_that_name():
    fact = read(ACCOUNT).events[-1]
    assert (fact["entity"], fact["predicate"], fact["value"]) == ({"id": "tg:2", "name": "Bob"}, "phone", "0049151")


def test_the_owner_has_one_id_across_sources():
    here = read(ACCOUNT, me=("Ann Lee", "Annie")).events[0]["sender"]
    assert here == read("24/03/25, 10:00 - Annie: hi", me=("Ann Lee", "Annie")).events[0]["sender"]
    assert here == {"id": "me:ann lee", "name": "Ann Lee"}
    assert "no sender" in read(chat(message(1, "a")), me=("Zed",)).tally.warnings[0]


def test_a_chat_id_needs_one_chat_and_an_unknown_chat_lists_the_known():
    assert "--chat" in read(ACCOUNT, chat_id="x").refusal
    assert read(ACCOUNT, chat_id="x", chats=("42",)).column("chat") == ["x", "x"]
    assert "Team (tg:42)" in read(ACCOUNT, chats=("Tem",)).refusal


def test_since_and_until_go_by_the_senders_clock():
    export = chat(message(1, "a"))
    assert read(export, since=datetime(2025, 3, 4, 10), until=datetime(2025, 3, 4, 11)).column("text") == ["a"]
    assert read(export, since=datetime(2025, 3, 4, 11)).tally.skipped == {"other_time": 1}
    assert read(export, until=datetime(2025, 3, 4, 10)).tally.skipped == {"other_time": 1}


def test_a_file_cut_off_anywhere_keeps_its_whole_messages_and_says_so():
    whole = json.dumps(chat(message(1, "first"), message(2, "second")))
    for end in range(whole.index("}") + 1, len(whole), 7):
        found = read(whole[:end])
        assert found.column("text")[0] == "first"
        assert "cut off" in found.refusal


def test_one_odd_message_is_rejected_and_the_rest_go_on():
    found = read(chat(message(1, 5), None, message(3, "fine")))
    assert (found.column("text"), len(found.problems)) == (["fine"], 2)


def test_a_rich_message_gives_the_words_of_all_its_blocks():
    def plain(text):
        return {"type": "plain", "text": text}

    mixed = {"type": "concat", "text": [plain("I am "), {"type": "bold", "text": plain("vegan")}]}
    blocks = [
        {"type": "heading", "text": mixed},
        {"type": "list", "items": [{"task_state": "checked", "content": "text", "text": plain("pack")}]},
        {"type": "quote", "blocks": [{"type": "paragraph", "text": plain("I live in Oslo")}]},
        {"type": "table", "rows": [{"cells": [{"text": plain("a")}, {"text": plain("b")}]}]},
        {"type": "file", "file_name": "plan.pdf", "caption": {"text": plain("the plan")}},
    ]
    [event] = read(chat(message(1, "", rich_message={"blocks": blocks}))).events
    assert event["text"] == "I am vegan\n[x] pack\n> I live in Oslo\na | b\nthe plan"
    assert event["attachments"] == [{"kind": "file", "name": "plan.pdf"}]


def test_a_record_that_is_not_understood_is_not_called_empty():
    unknown = message(2, "", rich_message={"blocks": [{"type": "unsupported"}]})
    found = read(chat(message(1, "", hologram={"words": "hi"}), unknown, message(3, "")))
    assert found.tally.skipped == {"unsupported": 2, "empty": 1}
    assert "cannot read this kind of message" in found.tally.warnings[0]


def test_a_poll_or_a_document_is_kept_for_its_words_and_a_bare_photo_is_not():
    poll = {"question": "Lunch?", "answers": [{"text": "Yes"}]}
    found = read(chat(message(1, "", poll=poll), message(2, "", file="files/a.pdf"), message(3, "", photo="1.jpg")))
    assert found.column("attachments") == [
        [{"kind": "poll", "description": "Lunch?\nYes"}],
        [{"kind": "file", "name": "a.pdf"}],
    ]
    assert found.tally.skipped == {"media": 1}
