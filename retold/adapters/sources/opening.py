"""Reads the file of sources, and gives each its decoder."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

from retold.agents.sources.definition import Source, parse_sources
from retold.agents.sources.expressions import Context
from retold.agents.sources.mapping import Decoder, Mapper
from retold.schemas.errors import InvalidInput, Misconfigured
from retold.schemas.topics import Topic
from retold.settings import Settings


def open_sources(path: Path, settings: Settings) -> dict[str, Mapper]:
    try:
        content = path.read_bytes()
        sources = parse_sources(content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise Misconfigured(f"cannot read RETOLD_SOURCES {path}: {error.strerror}") from None
    except UnicodeError:
        raise Misconfigured(f"{path}: not UTF-8; save it as UTF-8") from None
    except InvalidInput as error:
        raise Misconfigured(f"{path}: {error}") from None
    for source in sources.values():
        if source.topic in [f"{settings.topic_prefix}.{topic}" for topic in Topic]:
            raise Misconfigured(f"{path}: source {source.name!r}: {source.topic} is one of Retold's own topics")
    return {name: Mapper(source, _on_first_use(source, settings)) for name, source in sources.items()}


def _on_first_use(source: Source, settings: Settings) -> Callable[[bytes, Context], bytes]:
    """So that JSON, which is all that some sources ever hold, needs no extra."""

    @cache
    def decoder() -> Decoder:
        try:
            from retold.adapters.sources import binary

            return binary.otlp_json if source.format == "otlp" else binary.RegistryDecoder(source, settings)
        except ImportError:
            needs = f"the source {source.name!r} has binary {source.format} records"
            raise Misconfigured(f"{needs}; install the extra: pip install '.[formats]' in Retold's folder") from None

    return lambda body, context: decoder()(body, context)
