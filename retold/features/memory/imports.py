"""Imports chat exports: the operator's files, an upload, or the sample chat."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import resources
from zoneinfo import ZoneInfo

from retold.features.memory.earlier import StoredEarlier
from retold.features.memory.estimate import Estimate, estimate_ingest
from retold.features.memory.ingest import Ingested, IngestOptions, confined, ingest
from retold.features.operation import Call, Part, local
from retold.importers.exports import Given, read_exports
from retold.importers.json_lines import read_json_lines
from retold.importers.mapped import read_mapped
from retold.importers.options import ImportOptions, Tally
from retold.importers.reading import Reading
from retold.streams.stages.intake import Arrival


def _read(call: Call, files: Sequence[Given], choices: ImportOptions, tally: Tally) -> Iterator[Arrival]:
    reading = Reading(choices, tally, StoredEarlier(call.system.database, call.space))
    return read_exports(files, reading, partial(call.report, "bytes to read"))


@local
def ingest_files(
    call: Call,
    files: Sequence[Given],
    choices: ImportOptions,
    options: IngestOptions,
    tally: Tally,
    on_rejected: Callable[[str, str], None],
    *,
    dry_run: bool,
    source: str | None = None,
) -> Ingested | Estimate:
    """Read exports, events, or a source's records. What never reaches intake is counted in `tally`."""
    if source is None:
        arrivals = _read(call, files, choices, tally)
    else:
        mapper = call.system.source(source)
        options = replace(options, zone=options.zone or mapper.source.zone)
        arrivals = read_mapped(files, mapper, options.space, choices, tally)
    if dry_run:
        return estimate_ingest(call.system, arrivals, options, on_rejected)
    return ingest(call.system, arrivals, options, on_rejected, call.report)


@Part("Messages").route("POST /imports")
def import_export(call: Call, upload: Given, choices: ImportOptions, zone: ZoneInfo | None, tally: Tally) -> Ingested:
    """Read an export that the server has saved. It takes a file, so it is in no listing and its route is hand-made."""
    arrivals = confined(_read(call, [upload], choices, tally), call.access.space)
    return ingest(call.system, arrivals, IngestOptions(call.space, zone), report=call.report)


@local
def ingest_demo(call: Call) -> Ingested:
    """Read the sample group chat with the local extractor."""
    with (resources.files("retold") / "demo.jsonl").open("rb") as file:
        arrivals = read_json_lines(file, "demo.jsonl")  # type: ignore[arg-type]
        return ingest(call.system, arrivals, IngestOptions(call.space, extractor="local"), report=call.report)
