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

from retold.evaluation.cases import Case
from retold.evaluation.checks import Judge
from retold.features.admin.status import Spend, status
from retold.features.memory.estimate import Estimate, estimate_ingest
from retold.features.memory.ingest import IngestOptions, ingest
from retold.features.memory.ontology import change_ontology
from retold.projections.db.embedded import EmbeddedPostgres
from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput, RetoldError
from retold.schemas.ontology import Ontology
from retold.settings import Settings
from retold.streams.runtime.settle import Report, unreported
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
    try:
        with System(replace(settings, home=folder, database_url=None, kafka=None)) as system:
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


def estimate(system: System, cases: Sequence[Case], ontology: Ontology | None) -> Estimate:
    if ontology:
        change_ontology(system, ontology, None)
    return estimate_ingest(system, _arrivals(cases), IngestOptions(), _refuse)


def evaluate(
    system: System,
    cases: Sequence[Case],
    ontology: Ontology | None = None,
    max_cost: float | None = None,
    report: Report = unreported,
) -> Score:
    if ontology:
        change_ontology(system, ontology, None)
    name, began = system.settings.extractor, time.monotonic()
    done = ingest(system, _arrivals(cases), IngestOptions(max_cost=max_cost), _refuse, report)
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
            for tally in (tallies["cases"], *(groups[each] for each in (case.lang, case.kind) if each)):
                tally.append(all(held for _, held in outcomes))
    return Score(
        extractor=name,
        model=None if name == "local" else system.model_name(name),
        total=len(cases),
        cases=_percent(tallies["cases"]),
        found=_percent(tallies["found"]),
        guards=_percent(tallies["guards"]),
        groups={group: _percent(tally) for group, tally in sorted(groups.items())},
        failures=failures,
        seconds=round(seconds, 1),
        spend=status(system).spend,
    )


def _percent(tally: list[bool]) -> float:
    return round(100 * sum(tally) / len(tally), 1) if tally else 100.0
