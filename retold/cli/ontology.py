"""Commands that fit extraction to one's needs: `ontology`, `explain` and `eval`."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from retold.cli import options
from retold.cli.options import command, perform
from retold.cli.output import answer, table

if TYPE_CHECKING:
    from retold.schemas.claims import Claim, Mention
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
@click.option("--questions", type=click.File("rb"), help="Score `ask` instead, on lines of {space, query, answer}.")
@click.option("-v", "--verbose", is_flag=True, help="List each failed check.")
def eval_(questions: IO[bytes] | None, verbose: bool, json: bool, **flags: Any) -> None:
    """Score an extractor's accuracy and cost on cases, apart from your own memory. Or score answers from it."""
    from retold.features.admin.evaluate import Score, evaluate

    if questions:
        if any(value for name, value in flags.items() if name != "max_cost"):
            raise click.UsageError("--questions asks the memory as it is, and takes only --max-cost, -v and --json")
        return _score_answers(questions, flags["max_cost"], verbose, json)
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


def _score_answers(questions: IO[bytes], max_cost: float | None, verbose: bool, json: bool) -> None:
    from retold.features.admin.answer_scores import score_answers

    score = perform(score_answers, "default", questions, max_cost)
    wrong = [(one.query, one.expected, one.answer) for one in score.answers if not one.right]
    answer(
        json,
        score,
        *(table(("question", "expected", "answer"), wrong) if verbose and wrong else ()),
        f"{score.right}% of {score.total} judged right, on {score.input_tokens_a_question:,} input tokens a question",
        *(f"category {category}: {share}%" for category, share in score.categories.items()),
    )


@command(options.space_option, options.ontology_option)
@click.argument("text", type=options.Text())
@click.option("--sender", default="Sender", type=options.Text(), help="The name of who wrote it.")
@click.option("--after", multiple=True, type=options.Text(), help="What another person wrote before it. Repeatable.")
def explain(space: str | None, json: bool, **flags: Any) -> None:
    """Show which rules of the local extractor match a message, and why a reading is dropped. Nothing is stored."""
    from retold.features.admin.explain import explain

    result = perform(explain, space, **flags)
    rows = [
        (step.words, step.rule or "", f"dropped: {step.dropped}" if step.dropped else "read") for step in result.steps
    ]
    steps = table(("words", "rule", "outcome"), rows) if rows else ["No rule matches."]
    answer(json, result, *steps, "", *(map(_claim_line, result.claims) if result.claims else ["No claims."]))


def _claim_line(claim: "Claim") -> str:
    match claim.type:
        case "name":
            return f"name: {', '.join((_who(claim.subject), *claim.subject.aliases))}"
        case "item":
            details = ", ".join(filter(None, (claim.status, claim.date)))
            return f"{_who(claim.subject)}: {claim.predicate}: {claim.text}" + (f" ({details})" if details else "")
        case "fact":
            said = f"{_who(claim.subject)}: {claim.predicate} = {claim.value or 'whatever held'}"
            said += f" from {claim.valid_from}" if claim.valid_from else ""
            said += f" until {claim.valid_until}" if claim.valid_until else ""
        case "relation":
            said = f"{claim.relation_type}: {', '.join(f'{_who(m.entity)} as {m.role}' for m in claim.members)}"
    return f"{said} ({claim.reading}, confidence {claim.confidence})"


def _who(mention: "Mention") -> str:
    if mention.via and not mention.name:
        return f"{_who(mention.via.of)}'s {mention.via.label}"
    return mention.name or mention.handle or " or ".join(map(_who, mention.candidates))


COMMANDS = (ontology, explain, eval_)
