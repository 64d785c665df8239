"""Scores an extractor on cases, in a database of its own that is thrown away afterwards."""

import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import orjson

from retold.evaluation.cases import SHIPPED, Case, Judge, read_cases
from retold.features.admin.status import Spend, status
from retold.features.memory.estimate import Estimate, estimate_ingest
from retold.features.memory.ingest import IngestOptions, ingest
from retold.features.memory.ontology import set_ontology
from retold.features.operation import Call, local
from retold.projections.db.embedded import EmbeddedPostgres
from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput, RetoldError
from retold.schemas.topics import ALL_SPACES
from retold.settings import Settings
from retold.streams.stages.intake import Arrival
from retold.system import System


class Score(Frozen):
    """Percentages: of whole cases passed, of expected things found, and of guards that held."""

    extractor: str
    model: str | None
    total: int
    cases: float
    found: float
    guards: float
    groups: dict[str, float]  # whole cases, by language and by kind
    failures: list[str]
    seconds: float
    spend: Spend


@contextmanager
def scratch_system(settings: Settings) -> Iterator[System]:
    folder = Path(tempfile.mkdtemp(prefix="retold-eval-"))
    folder.chmod(0o711)  # under root, Postgres runs as another user
    embedded = {"home": folder, "database_url": None, "kafka_servers": None, "kafka": None}  # `kafka` may be cached
    try:
        with System(settings.model_copy(update=embedded)) as system:
            yield system
    finally:
        EmbeddedPostgres(folder, settings.cache).stop()
        shutil.rmtree(folder, ignore_errors=True)


def _arrivals(cases: Sequence[Case]) -> Iterator[Arrival]:
    for case in cases:
        for number, event in enumerate(case.events, 1):
            yield Arrival(f"case {case.id}, event {number}", orjson.dumps(event | {"space": case.id}))


def _refuse(location: str, reason: str) -> None:
    raise InvalidInput(f"{location}: {reason}")


@local
def evaluate(
    call: Call,
    files: Sequence[Path],
    extractor: str | None,
    model: str | None,
    ontology: Path | None,
    *,
    dry_run: bool,
    max_cost: float | None,
) -> Score | Estimate:
    """Score an extractor on these files of cases, or on those that ship with Retold."""
    cases, settings = read_cases(files or SHIPPED), call.system.settings
    models = {name: replace(choice, model=model or choice.model) for name, choice in settings.models.items()}
    chosen = {"extractor": extractor or settings.extractor, "models": models, "embeddings": None}
    with scratch_system(settings.model_copy(update=chosen)) as system:
        scratch = Call(system, ALL_SPACES, report=call.report)
        if ontology:
            set_ontology(scratch, ontology)
        if dry_run:
            return estimate_ingest(system, _arrivals(cases), IngestOptions(), _refuse)
        return _score(scratch, cases, max_cost)


def _score(call: Call, cases: Sequence[Case], max_cost: float | None) -> Score:
    system, name, began = call.system, call.system.settings.extractor, time.monotonic()
    done = ingest(system, _arrivals(cases), IngestOptions(max_cost=max_cost), _refuse, call.report)
    if done.paused:
        raise RetoldError(f"stopped with {done.waiting} messages unread, so there is no score: {done.paused}")
    seconds = time.monotonic() - began

    tallies: dict[str, list[bool]] = defaultdict(list)
    groups: dict[str, list[bool]] = defaultdict(list)
    failures = []
    with system.database.snapshot() as connection:
        for case in cases:
            outcomes = list(zip(case.expect, map(Judge(connection, case.id).holds, case.expect), strict=True))
            for check, held in outcomes:
                tallies["found" if check.finds else "guards"].append(held)
                if not held:
                    failures.append(f"{case.id}: {check.model_dump_json(by_alias=True, exclude_defaults=True)}")
            for tally in (tallies["cases"], *(groups[group] for group in (case.lang, case.kind) if group)):
                tally.append(all(held for _, held in outcomes))
    return Score(
        extractor=name,
        model=None if name == "local" else system.model_name(name),
        total=len(cases),
        cases=percent(tallies["cases"]),
        found=percent(tallies["found"]),
        guards=percent(tallies["guards"]),
        groups={group: percent(tally) for group, tally in sorted(groups.items())},
        failures=failures,
        seconds=round(seconds, 1),
        spend=status(call).spend,
    )


def percent(tally: list[bool]) -> float:
    return round(100 * sum(tally) / len(tally), 1) if tally else 100.0
