"""Reading Discord's exports."""

from tests.retold.importers.exports import read

ANN = {"id": "1", "name": "ann", "nickname": "Ann", "isBot": False}


def test_replies_mentions_and_edits_are_kept_and_calls_and_bots_are_counted():
    plain = {"id": "10", "type": "Default", "timestamp": "2025-03-04T10:15:00.1+03:00", "content": "hi", "author": ANN}
    reply = {"type": "Reply", "reference": {"messageId": "9", "channelId": "5"}, "mentions": [ANN]}
    messages = [
        plain | reply | {"timestampEdited": "2025-03-04T10:16:00+03:00"},
        plain | {"type": "Call", "content": "Started a call."},
        plain | {"author": ANN | {"isBot": True}},
        plain | {"content": ""},
    ]
    found = read({"guild": {"id": "0"}, "channel": {"id": "5", "name": "general"}, "messages": messages})
    [event] = found.events
    assert (event["chat"], event["reply_to"], event["edited_at"]) == ("discord:5", "9", "2025-03-04T10:16:00+03:00")
    assert [event["sender"]] == event["mentions"] == [{"id": "discord:1", "name": "Ann", "handle": "ann"}]
    assert found.tally.skipped == {"service": 1, "bot": 1, "empty": 1}
