"""Commands that fit extraction to one's needs: `ontology` and `eval`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from retold.cli import options
from retold.cli.options import command, perform
from retold.cli.output import answer, table

if TYPE_CHECKING:
    from retold.schemas.ontology import Ontology


@command(options.any_space_option)
@click.argument("action", type=click.Choice(["show", "set", "reset"]), default="show")
@click.argument("file", type=click.Path(path_type=Path), required=False)
def ontology(action: str, file: Path | None, space: str | None, json: bool) -> None:
    """Show the ontology, set it from a TOML file, or reset it: for all spaces, or for one."""
    from retold.features.memory.ontology import get_ontology, set_ontology

    if (action == "set") != (file is not None):
        raise click.UsageError("`set` takes a FILE, and the other actions take none")
    result = perform(get_ontology, space) if action == "show" else perform(set_ontology, space, file)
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


@command(options.ontology_option, options.dry_run_option, options.max_cost_option, name="eval")
@options.extractor_option
@options.model_option
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("-v", "--verbose", is_flag=True, help="List each failed check.")
def eval_(verbose: bool, json: bool, **flags: Any) -> None:
    """Score an extractor's accuracy and cost on a file of cases. Your own memory is not touched."""
    from retold.features.admin.evaluate import Score, evaluate

    if not isinstance(score := perform(evaluate, None, **flags), Score):
        return answer(json, score, str(score))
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
