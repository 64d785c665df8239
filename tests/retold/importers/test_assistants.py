"""Reading ChatGPT's and Claude's exports."""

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
