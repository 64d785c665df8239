import json
from base64 import b64encode
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.json_format import ParseDict
from google.rpc.status_pb2 import Status
from google.type.interval_pb2 import Interval
from opentelemetry.proto.trace.v1.trace_pb2 import Span, TracesData

from retold.adapters.sources.opening import open_sources
from retold.agents.sources.expressions import Context
from retold.schemas.errors import InvalidInput, Unavailable
from retold.settings import Settings
from tests.agents.sources.test_mapping import agent_spans, export
from tests.fakes.registry import FakeRegistry

AT = datetime(2026, 1, 5, 10, tzinfo=UTC)


@pytest.fixture
def registry():
    with FakeRegistry() as server:
        server.client = SchemaRegistryClient({"url": server.url})
        yield server


@pytest.fixture
def mapper(tmp_path, registry):
    def open_(format_, **environment):
        url = f'registry = "{registry.url}"' * (format_ != "otlp")
        (path := tmp_path / "sources.toml").write_text(f'[[source]]\nname = "s"\nformat = "{format_}"\n{url}')
        return open_sources(path, Settings.load(environment))["s"]

    return open_


def serializer(kind, *arguments, **options):
    made = kind(*arguments, conf={"subject.name.strategy.type": "TOPIC", **options})
    return lambda value, headers=None: made(value, SerializationContext("t", MessageField.VALUE, headers))


def record_of(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def test_avro_with_a_reference_logical_types_and_its_id_in_a_header(registry, mapper):
    registry.client.register_schema("person", Schema(json.dumps(record_of("Person", name="string")), "AVRO"))
    money = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}
    own = record_of("Note", by=["null", "Person"], at={"type": "long", "logicalType": "timestamp-micros"}, sum=money)
    schema = Schema(json.dumps(own), "AVRO", [SchemaReference("Person", "person", 1)])
    note, decode = {"by": {"name": "Ann"}, "at": AT, "sum": Decimal("12.50")}, mapper("avro").decode
    expected = note | {"at": AT.isoformat(), "sum": "12.50"}
    assert json.loads(decode(serializer(AvroSerializer, registry.client, schema)(note), Context())) == expected

    in_header, headers = {"schema.id.serializer": header_schema_id_serializer}, []
    body = serializer(AvroSerializer, registry.client, schema, **in_header)(note, headers)
    assert json.loads(decode(body, Context(schema_id=headers[0][1].hex()))) == expected


def test_protobuf_with_imports_nested_messages_and_well_known_types(registry, mapper):
    decode, event, interval = mapper("protobuf").decode, Span.Event(name="paid"), Interval(start_time=AT)
    event.attributes.add(key="by").value.string_value = "Ann"
    found = json.loads(decode(serializer(ProtobufSerializer, Span.Event, registry.client)(event), Context()))
    assert (found["name"], found["time_unix_nano"]) == ("paid", "0")
    assert found["attributes"][0]["value"] == {"string_value": "Ann"}
    body = serializer(ProtobufSerializer, Interval, registry.client)(interval)
    assert json.loads(decode(body, Context())) == {"start_time": "2026-01-05T10:00:00Z"}
    with pytest.raises(InvalidInput, match="is PROTOBUF, and the source's format is avro"):
        mapper("avro").decode(body, Context())


def test_a_field_that_cannot_be_shown_does_not_cost_the_record(registry, mapper):
    time = {"type": "long", "logicalType": "timestamp-millis"}
    write = serializer(AvroSerializer, registry.client, json.dumps(record_of("Note", at=time, expires=["null", time])))
    found = json.loads(mapper("avro").decode(write({"at": AT, "expires": 2**63 - 1}), Context()))
    assert found == {"at": AT.isoformat(), "expires": 2**63 - 1}

    status = Status(message="Hi", details=[{"type_url": "type.googleapis.com/acme.Other", "value": b"\x08\x01"}])
    body = serializer(ProtobufSerializer, Status, registry.client)(status)
    found = json.loads(mapper("protobuf").decode(body, Context()))
    assert (found["message"], found["details"]) == ("Hi", [{"@type": "type.googleapis.com/acme.Other"}])


def test_a_bad_record_is_to_blame_and_a_failing_registry_is_waited_for(registry, mapper):
    body = serializer(AvroSerializer, registry.client, json.dumps(record_of("Note", text="string")))({"text": "Hello"})
    decode = mapper("avro", RETOLD_REGISTRY_USERNAME="ann", RETOLD_REGISTRY_PASSWORD="pw").decode
    for registry.failure in (503, 401, 404):
        with pytest.raises(Unavailable, match=f"answered {registry.failure}"):
            decode(body, Context())
    registry.failure = None
    for bad, reason in ((body[:-2], "bytes are not Avro"), (b"{}", "schema's id"), (b"\0\0\0\0\7x", "no schema 7")):
        with pytest.raises(InvalidInput, match=reason):
            decode(bad, Context())
    assert registry.authorization == f"Basic {b64encode(b'ann:pw').decode()}"


def test_spans_in_protobuf_give_what_they_give_in_json(mapper):
    spans, otlp = agent_spans(), mapper("otlp")
    ids = [{key: b64encode(bytes.fromhex(span[key])).decode() for key in ("traceId", "spanId")} for span in spans]
    binary = ParseDict(export(*map(dict.__or__, spans, ids)), TracesData()).SerializeToString()
    of_json = [mapped.event for mapped in otlp.events("", json.dumps(export(*spans)).encode(), Context())]
    assert [mapped.event for mapped in otlp.events("", binary, Context())] == of_json != []
