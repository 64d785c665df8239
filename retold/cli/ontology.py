"""Commands that fit extraction to one's needs: `ontology` and `eval`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from retold.cli.options import (
    any_space_option,
    dry_run_option,
    extractor_option,
    json_option,
    max_cost_option,
    model_option,
    ontology_option,
    open_system,
)
from retold.cli.output import answer, progress_bars, table

if TYPE_CHECKING:
    from retold.schemas.ontology import Ontology


@click.command()
@click.argument("action", type=click.Choice(["show", "set", "reset"]), default="show")
@click.argument("file", type=click.Path(path_type=Path), required=False)
@any_space_option
@json_option
def ontology(action: str, file: Path | None, space: str | None, json: bool) -> None:
    """Show the ontology, set it from a TOML file, or reset it: for all spaces, or for one."""
    from retold.features.memory.ontology import change_ontology, ontology_of, read_ontology

    if (action == "set") != (file is not None):
        raise click.UsageError("`set` takes a FILE, and the other actions take none")
    new, system = read_ontology(file) if file else None, open_system()
    result = ontology_of(system, space) if action == "show" else change_ontology(system, new, space)
    answer(json, result, *_ontology_lines(result))


def _ontology_lines(known: "Ontology") -> Iterator[str]:
    yield from (f"kinds: {', '.join(known.kinds)}", "")
    yield from table(
        ("predicate", "rule", "meaning"), [(n, p.rule, p.description) for n, p in known.predicates.items()]
    )
    yield ""
    sizes = {name: " to ".join(map(str, sorted({r.min_members, r.max_members}))) for name, r in known.relations.items()}
    yield from table(
        ("relation", "roles", "members"), [(n, ", ".join(r.roles), sizes[n]) for n, r in known.relations.items()]
    )


@click.command("eval")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(path_type=Path))
@extractor_option
@model_option
@ontology_option
@dry_run_option
@max_cost_option
@click.option("-v", "--verbose", is_flag=True, help="List each failed check.")
@json_option
def eval_(
    files: Sequence[Path],
    extractor: str | None,
    model: str | None,
    ontology: Path | None,
    dry_run: bool,
    max_cost: float | None,
    verbose: bool,
    json: bool,
) -> None:
    """Score an extractor's accuracy and cost on a file of cases. Your own memory is not touched."""
    from retold.evaluation.cases import SHIPPED, read_cases
    from retold.features.admin import evaluate
    from retold.features.memory.ontology import read_ontology

    cases, own = read_cases(files or SHIPPED), read_ontology(ontology) if ontology else None
    settings = open_system().settings
    models = {name: replace(choice, model=model or choice.model) for name, choice in settings.models.items()}
    settings = replace(settings, extractor=extractor or settings.extractor, models=models, embeddings=None)
    with evaluate.scratch_system(settings) as system, progress_bars() as bars:
        if dry_run:
            estimate = evaluate.estimate(system, cases, own)
            return answer(json, estimate, str(estimate))
        score = evaluate.evaluate(system, cases, own, max_cost, bars.report)
    spend = score.spend
    read = spend.input_tokens + spend.cache_read_tokens + spend.cache_write_tokens
    return answer(
        json,
        score,
        *(score.failures if verbose else ()),
        f"{score.model or score.extractor} on {score.total} cases, in {score.seconds} s",
        f"whole cases {score.cases}%, found {score.found}%, guards {score.guards}%",
        ", ".join(f"{group} {share:.0f}%" for group, share in score.groups.items()),
        f"{spend.calls:,} calls, {read:,} tokens in and {spend.output_tokens:,} out, ${spend.cost:.4f}",
    )


COMMANDS = (ontology, eval_)
