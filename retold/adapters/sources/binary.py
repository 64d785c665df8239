"""Decodes Avro and Protobuf behind a Confluent-style schema registry, and OTLP's Protobuf, to JSON."""

import io
import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlsplit

import fastavro
import orjson
from confluent_kafka.schema_registry import SchemaRegistryClient, protobuf  # noqa: F401  # loads well-known types
from confluent_kafka.schema_registry.common.serde import SchemaId
from confluent_kafka.schema_registry.error import SchemaRegistryError
from fastavro.read import LOGICAL_READERS
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from retold.agents.sources.definition import Source
from retold.agents.sources.expressions import Context
from retold.schemas.errors import InvalidInput, Misconfigured, RetoldError, Unavailable
from retold.settings import Settings

_NO_SUCH_SCHEMA = (40401, 40402, 40403)  # any other 404 is a wrong URL, which no record is to blame for
_TIMEOUT = 10  # seconds; the commit that waits for it may idle for 30

Read = Callable[[io.BytesIO, list[int]], object]


class RegistryDecoder:
    """Each record is read with the schema that wrote it, so a topic's schema may change."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self._kind, url = source.format.upper(), source.registry or ""
        self._name = f"the schema registry at {urlsplit(url).netloc.rpartition('@')[2]}"
        options: dict[str, object] = {"url": url, "timeout": _TIMEOUT, "max.retries": 0}
        if settings.registry_username:
            by_file = settings.environment.from_file("SOURCES") or settings.environment.from_file("REGISTRY_CA_FILE")
            password = settings.environment.secret("RETOLD_REGISTRY_PASSWORD", file_only=by_file)
            options["basic.auth.user.info"] = f"{settings.registry_username}:{password or ''}"
        if settings.registry_ca_file:
            options["ssl.ca.location"] = str(settings.registry_ca_file)
        try:
            self._client = SchemaRegistryClient(options)
        except (ValueError, OSError):
            raise Misconfigured(f"cannot use {self._name}; check its URL and RETOLD_REGISTRY_CA_FILE") from None
        self._reader = lru_cache(maxsize=1000)(self._open_reader)

    def __call__(self, body: bytes, context: Context) -> bytes:
        schema_id, payload = SchemaId(self._kind), io.BytesIO(body)
        with _blaming("it does not begin with a schema's id, as a registry's serializer writes it"):
            schema_id.from_bytes(io.BytesIO(bytes.fromhex(context.schema_id)) if context.schema_id else payload)
        key = str(schema_id.guid) if schema_id.guid else int(schema_id.id or 0)
        with _blaming(f"its schema {key} cannot be read as {self._kind.title()}"):
            read = self._reader(key)
        with _blaming(f"its bytes are not {self._kind.title()} of the schema {key}"):
            return orjson.dumps(read(payload, schema_id.message_indexes or [0]), default=_as_text)

    def _open_reader(self, key: int | str) -> Read:
        form, client = "serialized" if self._kind == "PROTOBUF" else None, self._client
        with self._asking(key):
            schema = client.get_schema(key, fmt=form) if isinstance(key, int) else client.get_schema_by_guid(key, form)
            texts = self._with_references("record.proto", schema, form, {})
        if (kind := schema.schema_type or "AVRO") != self._kind:
            raise InvalidInput(f"its schema {key} is {kind}, and the source's format is {self._kind.lower()}")
        return _protobuf_reader(texts) if form else _avro_reader(texts)

    def _with_references(self, name: str, schema: Any, form: str | None, texts: dict[str, str]) -> dict[str, str]:
        """By name, each after those that it refers to."""
        for reference in schema.references or ():
            if reference.name not in texts:
                found = self._client.get_version(reference.subject, reference.version, True, form)
                self._with_references(reference.name, found.schema, form, texts)
        texts[name] = schema.schema_str
        return texts

    @contextmanager
    def _asking(self, key: int | str) -> Iterator[None]:
        try:
            yield
        except SchemaRegistryError as error:
            if error.error_code in _NO_SUCH_SCHEMA:
                raise InvalidInput(f"{self._name} has no schema {key}, or not all that it refers to") from None
            advice = "check its URL, RETOLD_REGISTRY_USERNAME and RETOLD_REGISTRY_PASSWORD"
            raise Unavailable(f"{self._name} answered {error.http_status_code}; {advice}") from None
        except Exception as error:
            raise Unavailable(f"cannot ask {self._name}: {type(error).__name__}") from None


@contextmanager
def _blaming(reason: str) -> Iterator[None]:
    """On damaged bytes these libraries raise errors of every kind."""
    try:
        yield
    except RetoldError:
        raise
    except Exception:
        raise InvalidInput(reason) from None


def _as_text(value: object) -> str:
    return b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _or_as_written(read: Callable[..., object], value: object, *schemas: object) -> object:
    try:
        return read(value, *schemas)
    except (ValueError, ArithmeticError):
        return value


def _lenient(schema: dict[str, Any]) -> dict[str, Any]:
    """A value that Python's type cannot hold, such as the largest long for "never", must not cost the whole record."""
    if read := LOGICAL_READERS.get(f"{schema.get('type')}-{schema.get('logicalType')}"):
        schema["logicalType"] = f"retold-{schema['logicalType']}"  # the table is shared by all who use fastavro
        LOGICAL_READERS[f"{schema['type']}-{schema['logicalType']}"] = partial(_or_as_written, read)
    return schema


def _avro_reader(texts: dict[str, str]) -> Read:
    named: dict[str, Any] = {}
    *_, schema = (fastavro.parse_schema(json.loads(text, object_hook=_lenient), named) for text in texts.values())
    return lambda payload, indexes: fastavro.schemaless_reader(payload, schema, None)


class _PackedTypes:
    """An `Any` may hold a type that the schema does not import. Only its `@type` can be shown then."""

    def __init__(self, pool: descriptor_pool.DescriptorPool) -> None:
        self._pools = (pool, descriptor_pool.Default())

    def FindMessageTypeByName(self, name: str) -> object:
        for pool in self._pools:
            with suppress(KeyError):
                return pool.FindMessageTypeByName(name)
        return Empty.DESCRIPTOR


def _protobuf_reader(texts: dict[str, str]) -> Read:
    pool = descriptor_pool.DescriptorPool()

    def add(file: FileDescriptorProto) -> None:
        for name in set(file.dependency) - texts.keys():
            add(FileDescriptorProto.FromString(descriptor_pool.Default().FindFileByName(name).serialized_pb))
        pool.Add(file)

    for name, text in texts.items():
        (file := FileDescriptorProto.FromString(b64decode(text))).name = name
        add(file)

    def read(payload: io.BytesIO, indexes: list[int]) -> object:
        path = [file.message_type[indexes[0]]]
        for index in indexes[1:]:
            path.append(path[-1].nested_type[index])
        kind = pool.FindMessageTypeByName(".".join(filter(None, [file.package, *(part.name for part in path)])))
        return json_format.MessageToDict(
            message_factory.GetMessageClass(kind).FromString(payload.read()),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
            descriptor_pool=_PackedTypes(pool),
        )

    return read


def otlp_json(body: bytes, context: Context) -> bytes:
    """OTLP's JSON has ids in hex, where Protobuf's own has Base64."""
    try:
        export = json_format.MessageToDict(TracesData.FromString(body))
    except DecodeError:
        raise InvalidInput("not an export of OTLP traces, in Protobuf or JSON") from None
    for group in export.get("resourceSpans", ()):
        for span in (span for scope in group.get("scopeSpans", ()) for span in scope.get("spans", ())):
            span |= {key: b64decode(span[key]).hex() for key in span.keys() & {"traceId", "spanId", "parentSpanId"}}
    return orjson.dumps(export)
