"""Reading Messenger's and Instagram's downloads."""

from tests.retold.importers.exports import read, zipped

AT = 1741072500000


def garbled(text):
    return text.encode().decode("latin-1")


def thread(*messages, folder="inbox"):
    listed = [{"sender_name": garbled("Zoë Ek"), "timestamp_ms": AT} | message for message in messages]
    return {
        "participants": [],
        "messages": listed,
        "title": garbled("Café"),
        "thread_path": f"{folder}/cafe_1234567890",
    }


def test_a_downloads_parts_are_one_chat_oldest_first_with_its_text_repaired():
    files = {
        "messages/inbox/cafe/message_1.json": thread(
            {"content": "three", "timestamp_ms": AT + 2000}, {"content": garbled("два 🙂"), "timestamp_ms": AT + 1000}
        ),
        "messages/inbox/cafe/message_2.json": thread({"content": "one"}, folder="archived_threads"),
        "profile.json": {"profile_v2": {}},
    }
    found = read(zipped(files))
    assert found.said == [("Zoë Ek", "one"), ("Zoë Ek", "два 🙂"), ("Zoë Ek", "three")]
    assert {(event["chat"], event["chat_title"]) for event in found.events} == {("meta:1234567890", "Café")}
    assert found.events[0]["sent_at"] == "2025-03-04T07:15:00+00:00"


def test_what_meta_wrote_is_skipped_and_a_shared_post_is_not_the_senders_words():
    share = {"link": "https://example.org", "share_text": "I live in Oslo"}
    found = read(
        thread(
            {"content": garbled("Zoë sent an attachment."), "share": share},
            {"content": "Liked a message"},
            {"content": "The call ended.", "call_duration": 5},
            {"is_unsent": True},
            {"photos": [{"uri": "photos/1.jpg"}]},
            {"hologram": "hi"},
        )
    )
    assert found.said == [("Zoë Ek", "")]
    assert found.events[0]["attachments"][0]["description"] == "I live in Oslo"
    assert found.tally.skipped == {"service": 2, "deleted": 1, "media": 1, "unsupported": 1}


def test_an_encrypted_chat_keeps_its_text_and_its_id_in_the_next_download():
    message = {"senderName": "Zoë", "text": "Zürich", "timestamp": AT, "type": "text", "media": []}
    first, later = (read({"participants": ["Zoë"], "threadName": f"Zoë_{n}", "messages": [message]}) for n in (1, 7))
    assert first.said == [("Zoë", "Zürich")] and later.events == first.events
