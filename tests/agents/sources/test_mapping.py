import json
from datetime import UTC, datetime

import pytest

from retold.agents import intake
from retold.agents.sources.definition import parse_sources
from retold.agents.sources.expressions import Context
from retold.agents.sources.mapping import Mapper
from retold.schemas.errors import InvalidInput
from retold.schemas.inbound import Leniency, event_bytes

AT = datetime(2026, 1, 5, 10, tzinfo=UTC)
SECONDS = int(AT.timestamp())
HEAD = '[[source]]\nname = "desk"\ntopic = "desk.events"\n'


def mapped(definition, record, **context):
    body = record if isinstance(record, bytes) else json.dumps(record).encode()
    return Mapper(parse_sources(HEAD + definition)["desk"], None).events("here", body, Context(**context))


def events(definition, record, **context):
    found = mapped(definition, record, **context)
    assert [one.problem for one in found] == [None] * len(found)
    return [intake.parse(intake.read_event(event_bytes(one.event)), "default", Leniency()) for one in found]


def test_each_element_sees_its_own_fields_the_records_and_what_lies_around_it():
    definition = """
        each = "messages"
        [source.map]
        space = "header('tenant')"
        chat = "record().id"
        id = "index()"
        sender = {id = "role == 'user' && key() || 'bot'", name = "owner", role = "role"}
        sent_at = "timestamp()"
        text = "content"
        reply_to = "parent"
    """
    turns = [{"id": "x", "role": "user", "content": "Hi", "parent": ""}, {"role": "assistant", "content": ["Hello"]}]
    record = {"id": "c9", "owner": "Ann", "messages": turns}
    found = events(definition, record, key="u1", headers={"tenant": "acme"}, timestamp=SECONDS * 1000)
    assert [(e.space, e.chat, e.id, e.sender.id, e.sender.name, e.sent_at, e.text) for e in found] == [
        ("acme", "c9", "0", "u1", "Ann", AT, "Hi"),
        ("acme", "c9", "1", "bot", "Ann", AT, "Hello"),
    ]


def test_several_maps_give_several_types_of_one_connect_record():
    definition = """
        format = "connect"
        where = "op != 'd'"
        [[source.map]]
        type = "'fact.stated'"
        id = "after.id"
        entity = "{id: after.id, name: after.name}"
        predicate = "'birthday'"
        value = "after.born"
        stated_at = "ts_us"
        [[source.map]]
        where = "after.owed"
        type = "'item.stated'"
        id = "after.id"
        entity = "after.name"
        predicate = "'note'"
        text = "join(' ', ['owes', after.owed, from_json(after.extra).currency])"
        stated_at = "ts_us"
    """
    decimal = {"field": "owed", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    schema = {"fields": [{"field": "after", "fields": [{"field": "born", "name": "io.debezium.time.Date"}, decimal]}]}
    after = {"id": 7, "name": "Ann", "born": 31, "owed": "BOI=", "extra": '{"currency": "EUR"}'}
    payload = {"op": "c", "after": after, "ts_us": SECONDS * 10**6}
    fact, item = events(definition, {"schema": schema, "payload": payload})
    assert (fact.value, fact.stated_at, item.text) == ("1970-02-01", AT, "owes 12.50 EUR")
    assert len(events(definition, payload | {"after": {"id": 7, "name": "Ann", "born": "1970-02-01"}})) == 1
    for nothing in (payload | {"op": "d"}, {"schema": None, "payload": None}, b""):
        assert mapped(definition, nothing) == []


def test_a_registrys_json_needs_only_its_frame_taken_off():
    post = {"chat": "c", "id": 1, "sender": "Ann", "sent_at": SECONDS, "text": "Hi", "attachments": [{"name": "a"}]}
    framed = b"\0\0\0\0\1" + json.dumps(post).encode()
    [event] = events('format = "json-schema"\nmap.space = "\'acme\'"', framed)
    assert (event.space, event.text, event.attachments[0].name) == ("acme", "Hi", "a")
    assert '"json-schema"' in mapped("", framed)[0].problem


@pytest.mark.parametrize(
    ("definition", "reason", "space"),
    [
        ('map.space = "acme"', "space is missing; write a constant in single quotes", "source.desk"),
        ('map.type = "fact.stated"', "type is missing", "default"),
        ('each = "turns"\nmap.space = "tenant"', "each is 'turns', which gave no list", "t1"),
        ('map.space = "tenant"\nmap.id = "abs(body)"', "abs() takes number, not string", "t1"),
    ],
)
def test_a_mapping_that_gives_nothing_is_never_taken_for_a_default(definition, reason, space):
    [one] = mapped(definition, {"tenant": "t1", "body": "secret words"})
    assert reason in one.problem and "secret" not in one.problem
    assert one.original.space == space


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ('map.txt = "body"', "source 'desk': unknown key 'map.txt'; did you mean text?"),
        ('map.sender = {id = "uid", nme = "who"}', "unknown key 'map.sender.nme'; did you mean name?"),
        ('map.text = "payload..body"', "map.text is not JMESPath at column 9"),
        ('map.text = "lower(body)"', "lower(), which is no function"),
        ("map.confidence = 0.8", "must be JMESPath in a string"),
        ('format = "avro"', "needs registry"),
        ('start = "yesterday"', "start must be"),
        (HEAD, "two sources are called 'desk'"),
    ],
)
def test_a_mistake_in_the_file_is_named(definition, message):
    with pytest.raises(InvalidInput) as error:
        parse_sources(HEAD + definition)
    assert message in str(error.value)


def span(number, **attributes):
    pairs = [
        {
            "key": key.replace("__", "."),
            "value": {"stringValue": value if isinstance(value, str) else json.dumps(value)},
        }
        for key, value in attributes.items()
    ]
    began = (SECONDS + 10 * number) * 10**9
    times = {"startTimeUnixNano": str(began), "endTimeUnixNano": str(began + 10**9)}
    return {"traceId": "ab" * 16, "spanId": f"{number:016x}", "attributes": pairs, **times}


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def agent_spans():
    history = [said("system", "Be brief"), said("user", "I live in Riga")]
    call = {"role": "assistant", "parts": [{"type": "tool_call", "id": "t1", "name": "weather", "arguments": {"q": 1}}]}
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "t1", "response": "Rain, 4 degrees"}]}
    shared = {"gen_ai__conversation__id": "c1", "user__id": "u1", "user__name": "Ann"}
    tool = {"gen_ai__operation__name": "execute_tool", "gen_ai__tool__name": "weather", "gen_ai__tool__call__id": "t1"}
    answer = [said("assistant", "It rains")]
    return [
        span(1, gen_ai__input__messages=history, gen_ai__output__messages=[call], **shared),
        span(2, gen_ai__tool__call__result={"sky": "rain"}, **tool, **shared),
        span(3, gen_ai__input__messages=[*history, call, result], gen_ai__output__messages=answer, **shared),
        span(4, http__route="/chat"),
    ]


def test_a_history_that_spans_repeat_keeps_its_ids_and_its_order():
    found = events('format = "otlp"\nmap.space = "\'acme\'"', export(*agent_spans()))
    first, again, answer = (event for event in found if event.type == "message.posted")
    assert (first.id, first.sender.id, first.sender.name, first.text) == (again.id, "u1", "Ann", "I live in Riga")
    assert (answer.sender.role, answer.text) == ("assistant", "It rains") and again.sent_at < answer.sent_at
    calls = {(event.space, event.type, event.session, event.id) for event in found if event.type.startswith("tool")}
    assert calls == {("acme", "tool.called", "c1", "t1"), ("acme", "tool.returned", "c1", "t1")}


def test_nameless_users_of_two_conversations_are_two_people_and_a_bad_span_spoils_no_other():
    older = {"gen_ai__prompt__0__role": "user", "gen_ai__prompt__0__content": "Hi"}
    spans = [
        span(1, session__id="a", **older),
        span(2, gen_ai__input__messages='[{"ro'),
        span(3, session__id="b", **older),
    ]
    one, cut, other = mapped('format = "otlp"', export(*spans))
    assert one.event["sender"]["id"] != other.event["sender"]["id"]
    assert "may have cut it" in cut.problem and b"Hi" not in cut.original.body


POST = {"chat": "c", "id": 1, "sender": "Ann", "sent_at": SECONDS, "text": "Hi"}
EACH_FIELD = "\n".join(f'map.{name} = "{name}"' for name in (*POST, "edited_at"))


@pytest.mark.parametrize(
    ("written", "time"),
    [
        (20260105, AT.replace(hour=0)),
        (20260105100000, AT),
        (float(SECONDS * 10**6), AT),
        (str(SECONDS * 10**9), AT),
        ("2026-01-05T11:00:00+01:00[Europe/Paris]", AT),
        ("Mon, 05 Jan 2026 12:00:00 +0200", AT),
        *((unset, None) for unset in (0, "0", "", "0001-01-01T00:00:00Z", "1970-01-01T00:00:00+00:00")),
    ],
)
def test_times_are_read_as_other_systems_write_them(written, time):
    assert events(EACH_FIELD, POST | {"edited_at": written})[0].edited_at == time


@pytest.mark.parametrize("written", [0, -1, 20458])
def test_a_small_number_is_not_taken_for_a_time_in_1970(written):
    with pytest.raises(InvalidInput, match="sent_at is"):
        events(EACH_FIELD, POST | {"sent_at": written})


@pytest.mark.parametrize(
    ("definition", "user"),
    [("", "u1"), ("map.sender.id = 'attributes.\"user.name\"'", "Ann"), ("map.sender = \"'u2'\"", "u2")],
)
def test_a_spans_tool_calls_name_the_user_with_whom_they_are_erased(definition, user):
    found = events(f'format = "otlp"\n{definition}', export(*agent_spans()))
    assert found[0].sender.id == user
    assert {event.user_id for event in found if event.type.startswith("tool")} == {user}


def test_a_mapped_chat_has_one_nameless_user_across_its_traces():
    spans = [span(n, thread="t", gen_ai__input__messages=[said("User", "Hi")]) | {"traceId": f"{n}"} for n in (1, 2)]
    found = events('format = "otlp"\nmap.chat = "attributes.thread"', export(*spans))
    assert [event.sender.id for event in found] == ["user:t", "user:t"]


def test_older_spans_give_the_text_of_their_blocks_and_their_tool_calls():
    blocks = [{"type": "text", "text": "Where is this?"}, {"type": "image_url", "image_url": {"url": "data:AAAA"}}]
    prompts = [
        {"role": "user", "content": blocks},
        {"role": "assistant", "tool_calls.0.id": "t1", "tool_calls.0.name": "look", "tool_calls.0.arguments": {"q": 1}},
        {"role": "tool", "tool_call_id": "t1", "content": "Riga"},
        {"role": "user", "content": '[{"type": "car"}]'},
    ]
    older = {f"gen_ai.prompt.{n}.{key}": value for n, prompt in enumerate(prompts) for key, value in prompt.items()}
    asked, called, returned, pasted = events('format = "otlp"', export(span(1, **older)))
    assert (asked.text, pasted.text) == ("Where is this?", '[{"type": "car"}]')
    assert (called.id, called.tool, called.arguments, returned.id, returned.result) == (
        "t1",
        "look",
        {"q": 1},
        "t1",
        "Riga",
    )


def test_a_source_with_no_map_reads_a_cloud_event_in_binary_mode():
    headers = {"ce_specversion": "1.0", "ce_type": "com.acme.message.edited", "ce_subject": "c", "ce_time": str(AT)}
    [event] = events("map.space = \"'acme'\"", {"id": 1, "text": "Hi"}, headers=headers)
    assert (event.type, event.space, event.chat, event.edited_at) == ("message.edited", "acme", "c", AT)
