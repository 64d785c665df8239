import base64
import json

import pytest

from retold.agents import intake
from retold.agents.inbound.cloud_events import structured
from retold.schemas.errors import InvalidInput
from retold.schemas.inbound import Leniency

AT = "2026-01-05T10:00:00Z"
POST = {"chat": "c", "id": "1", "sender": "Ann", "sent_at": AT, "text": "I live in Riga"}
ENVELOPE = {"specversion": "1.0", "source": "/desk", "type": "com.acme.message.posted.v2", "id": "e-1", "time": AT}


def read(record):
    body = record if isinstance(record, bytes) else json.dumps(record).encode()
    try:
        return intake.parse(intake.read_event(body), "default", Leniency())
    except InvalidInput as error:
        return intake.refusal(body, error)


@pytest.mark.parametrize(
    "record",
    [
        {"conversation_id": "c", "messageId": 1, "author": "Ann", "created_at": AT, "body": "I live in Riga"},
        POST | {"text": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "I live in Riga"}]},
        POST | {"text": [{"type": "input_text", "text": "I live in Riga"}]},
        POST | {"sender": {"id": "Ann", "name": "Ann", "role": "Human"}},
        ENVELOPE | {"data": POST},
        ENVELOPE | {"data": POST | {"type": "text"}},
        ENVELOPE | {"data_base64": base64.b64encode(json.dumps(POST).encode()).decode()},
        ENVELOPE | {"id": "1", "subject": "c", "data": {"author": "Ann", "content": ["I live in Riga"]}},
        structured(ENVELOPE, json.dumps(POST).encode()),
    ],
)
def test_another_shape_gives_the_same_event(record):
    assert read(record) == read(POST) and read(POST).text == "I live in Riga"


def test_an_envelope_gives_the_type_the_time_and_the_space_but_not_the_id_of_what_it_changes():
    deletion = ENVELOPE | {"type": "com.acme.message.deleted", "space": "acme", "data": {"chat": "c", "id": "1"}}
    assert read(deletion) == read({"type": "message.deleted", "space": "acme", "chat": "c", "id": 1, "deleted_at": AT})
    assert read(deletion | {"data": POST | {"type": "message"}}) == read(deletion)
    assert "id is missing" in read(deletion | {"data": {"chat": "c"}})


@pytest.mark.parametrize(
    ("record", "advice"),
    [
        ({"event": "created", "payload": {"id": 1, "body": "Hi"}}, "needs a source that maps it"),
        ({"type": "message_created", "chat": "c"}, "needs a source that maps it"),
        ({"id": "c", "messages": [{"role": "user", "content": "Hi"}]}, "`each`"),
        ({"schema": {}, "payload": POST}, '"connect"'),
        ({"resourceSpans": []}, '"otlp"'),
        (b"\0\0\0\0\7\2c", "`registry`"),
        (ENVELOPE | {"data": "Hi"}, "not a JSON object; send"),
        (structured(ENVELOPE, b"plain words"), "not a JSON object; send"),
        (structured(ENVELOPE, b""), "not a JSON object; send"),
        (b"", "tombstone"),
        (POST | {"sender": {"id": "s", "role": "agent"}}, "staff too"),
        (POST | {"text": [{"type": "text", "text": {"value": "Hi"}}]}, "text"),
    ],
)
def test_a_record_that_cannot_be_read_says_what_it_needs(record, advice):
    assert advice in read(record)


def test_an_ordinary_mistake_is_not_sent_to_sources():
    assert read({**POST, "sent_at": None}) == "sent_at is missing; add an ISO 8601 time"
