"""Every rule of the grammars has an example that it reads, and a misspelt rule is refused."""

import pytest

from retold.agents.extraction.local.explanation import steps
from retold.agents.extraction.local.rules import TAGS, check, load_rules
from retold.schemas.ontology import default_ontology
from tests.agents.extraction.local.chats import messages, shown

GROUPS = {
    f"{language}.{phrase}": rules
    for language in ("english", "russian")
    for phrase, rules in load_rules(f"retold.agents.extraction.local.{language}").items()
}


def explained(*lines):
    return [(step.words, step.rule, step.dropped) for step in steps(messages(*lines), default_ontology())]


@pytest.mark.parametrize("group", GROUPS)
def test_each_rule_reads_its_example(group):
    found, expected = {}, {}
    for rule in GROUPS[group]:
        text, _, claims = " ".join(rule.example.split()).partition(" => ")
        lines = text.split(" // ")
        read = (step for length in range(len(lines), 0, -1) for step in explained(*lines[:length]))
        fired = any(name == rule.name and dropped in (None, "it is a question") for _, name, dropped in read)
        found[rule.name], expected[rule.name] = (fired, shown(messages(*lines))), (True, claims.split("; "))
    assert found == expected


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("@jbo", "unknown tag @jbo; did you mean @job?"),
        ("NUON", "unknown tag NUON; did you mean NOUN?"),
        ("@job.!NUON", "unknown tag NUON"),
        ("@job #evnt", "unknown flag evnt; did you mean event?"),
        ("<plase>", "unknown phrase plase; did you mean place?"),
        ("%citty:<place>", "unknown predicate citty"),
        ("@job unless=@travl", "unknown condition @travl"),
        ("whom:NOUN", "unknown capture whom"),
        ("kin=marriage.wife", "unknown kin marriage.wife"),
    ],
)
def test_a_misspelling_is_refused_with_the_rules_name(source, fault):
    tags = {*TAGS, "@job", "@travel", "NOUN"}
    check({"works.right": ["@job.!NOUN %city:<place> #event unless=@travel"]}, {"place"}, tags)
    with pytest.raises(ValueError, match=r"^works\.wrong: ") as refusal:
        check({"works.wrong": [source]}, {"place"}, tags)
    assert fault in str(refusal.value)


def test_a_rule_without_an_example_is_refused(tmp_path, monkeypatch):
    (tmp_path / "klingon" / "rules").mkdir(parents=True)
    (tmp_path / "klingon" / "__init__.py").touch()
    (tmp_path / "klingon" / "rules" / "works.toml").write_text('bare.match = "@job"')
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match=r"works\.bare: a rule has a `match` and an `example`"):
        load_rules("klingon")


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("I live in Leeds", ("I live in Leeds", "lives.lives_in", None)),
        ("if I live in Leeds", ("I live in Leeds", "lives.lives_in", "a condition, a wish or a story governs it")),
        ("I'm moving to Oslo", ("I'm moving to Oslo", "event.moved_to", "it lies ahead, and has no date")),
        ("Translate: I live in Leeds", ("I live in Leeds", None, "not the sender's own words: pasted text")),
        (
            "Messi lives in Miami",
            ("Messi lives in Miami", "lives.lives_in", "Messi seems to be a public figure or a character"),
        ),
    ],
)
def test_an_explanation_names_the_rule_and_why_its_reading_was_dropped(text, step):
    assert step in explained(text)
