"""Reading ChatGPT's and Claude's exports."""

import pytest

from tests.retold.importers.exports import chatgpt, read, zipped

TALK = chatgpt(
    ("s", "root", "system", ["rules"]),
    ("q", "s", "user", [{"asset_pointer": "x"}, "I am vegan \ud83d"]),
    ("old", "q", "assistant", ["first try"]),
    ("new", "q", "assistant", ["Noted.\ue200cite\ue202turn0\ue201"]),
    current="new",
)


def test_only_the_branch_that_the_user_last_saw_is_read():
    for export in (
        TALK,
        [TALK],
        zipped({"conversations-000.json": [TALK], "user.json": {"id": "u"}, "chat.html": "x"}),
    ):
        found = read(export)
        assert found.said == [("User", "I am vegan \ufffd"), ("ChatGPT", "Noted.")]
        assert (found.events[1]["sender"]["role"], found.tally.skipped) == ("assistant", {"hidden": 2})


def test_a_message_with_no_time_takes_the_one_before_and_a_loop_ends():
    talk = chatgpt(("q", "a", "user", ["hi"]), ("a", "q", "assistant", ["hello"]), current="a")
    talk["mapping"]["a"]["message"]["create_time"] = None
    assert read(talk).column("sent_at") == ["2025-03-04T07:15:00+00:00"] * 2


def test_claudes_words_come_from_its_text_blocks_and_the_human_is_the_owner():
    blocks = [{"type": "thinking", "thinking": "hm"}, {"type": "hologram"}, {"type": "text", "text": "Hello"}]
    messages = [
        {"uuid": "1", "sender": "human", "text": "hi", "created_at": "2025-03-04T07:15:00Z"},
        {
            "uuid": "2",
            "sender": "assistant",
            "text": "hm Hello",
            "content": blocks,
            "created_at": "2025-03-04T07:15:01Z",
        },
    ]
    found = read([{"uuid": "c", "name": "Hi", "chat_messages": messages}], me=("Ann",))
    assert found.said == [("Ann", "hi"), ("Claude", "Hello")]
    assert [sender.get("role") for sender in found.column("sender")] == [None, "assistant"]


def test_with_no_leaf_pointer_claudes_newest_branch_is_read():
    root = "00000000-0000-4000-8000-000000000000"
    tree = [("1", root, "hi"), ("4", "1", "I am vegan"), ("5", "4", "Good"), ("2", "1", "I eat fish"), ("3", "2", "Oh")]
    messages = [
        {"uuid": key, "parent_message_uuid": above, "sender": "human", "text": text, "created_at": f"2025-03-0{key}"}
        for key, above, text in tree
    ]
    talk = {"uuid": "c", "chat_messages": messages}
    assert read([talk]).column("text") == ["hi", "I am vegan", "Good"]
    assert read([talk | {"current_leaf_message_uuid": "3"}]).column("text") == ["hi", "I eat fish", "Oh"]


@pytest.mark.parametrize(
    ("marker", "shown"),
    [
        ('entity\ue202["city", "Oslo", 0]', "Oslo"),
        ('product\ue202{"product_name": "Kettle"}', "Kettle"),
        ('products\ue202{"selections": [["turn0product1", "Kettle"], ["turn0product2", "Pot"]]}', "Kettle, Pot"),
        ("url\ue202the map\ue202https://example.org", "the map (https://example.org)"),
        ('image_group\ue202{"query": ["fjord"]}', ""),
        ("entity\ue202[broken", ""),
    ],
)
def test_a_marker_becomes_the_words_that_the_user_saw(marker, shown):
    talk = chatgpt(("a", "root", "assistant", [f"See \ue200{marker}\ue201."]), current="a")
    assert read(talk).column("text") == [f"See {shown}."]


def test_the_privacy_portals_chats_are_found_in_their_inner_zip():
    portal = {
        "report.html": "<html>",
        "User Profile/profile.csv": "name,email\nAnn Lee,ann@example.org\n",
        "User Online Activity/Conversations_1-chatgpt-0001.zip": zipped({"conversations-000.json": [TALK]}),
        "User Online Activity/Files_1-files-0001.zip": zipped({"notes.txt": "24/03/25, 10:00 - Bob: hi"}),
    }
    found = read(zipped(portal))
    assert (found.column("id"), found.tally.failures) == (["q", "new"], [])


def test_older_citations_are_left_out_of_an_answer():
    said = "See【3†source】【4:0†a.pdf】 【1】:contentReference[oaicite:0]{index=0}."
    talk = chatgpt(("q", "root", "user", [said]), ("a", "q", "assistant", [said]), current="a")
    assert read(talk).column("text") == [said, "See 【1】."]


def test_the_account_files_of_an_export_are_left_out_with_no_warning():
    said = {"uuid": "m1", "sender": "human", "text": "hi", "created_at": "2025-03-04T10:15:00Z"}
    account = {"uuid": "u1", "full_name": "Ann Lee", "email_address": "ann@example.org", "verified_phone_number": None}
    export = {"conversations.json": [{"uuid": "c1", "chat_messages": [said]}], "users.json": [account]}
    found = read(zipped(export | {"projects.json": []}), "data.zip")
    assert (len(found.events), list(found.tally.warnings)) == (1, [])
    found = read(zipped(export | {"friends.json": [account]}), "data.zip")
    assert list(found.tally.warnings) == ["left out, as no part of the export: data.zip/friends.json"]
