"""Loads a language's rules and phrases, and refuses a name that nothing defines or a flag that nothing reads."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence, Set
from difflib import get_close_matches
from importlib.resources import files
from typing import Any, NamedTuple

from retold.agents.extraction.local.patterns import CONDITIONS, symbols
from retold.agents.extraction.local.statements import Stance
from retold.schemas.ontology import default_ontology

_NOTATION = tomllib.loads((files(__package__) / "notation.toml").read_text("utf-8"))
_READ, _SET, _CAPTURES = (frozenset(_NOTATION[name].split()) for name in ("flags_read", "flags_set", "captures"))
TAGS = frozenset(_NOTATION["tags"].split())
_SYNTAX = frozenset("(){}|?*+>!^$")


class Rule(NamedTuple):
    """One wording. `example` is messages joined by " // ", then " => " and the claims of the last."""

    name: str
    match: str
    example: str


def load_tables(package: str, name: str) -> dict[str, Any]:
    """One file, or a folder of files whose tables are joined."""
    folder = files(package) / name
    paths = sorted(folder.iterdir(), key=str) if folder.is_dir() else [files(package) / f"{name}.toml"]
    tables: dict[str, Any] = {}
    for path in (path for path in paths if path.name.endswith(".toml")):
        for key, table in tomllib.loads(path.read_text("utf-8")).items():
            tables[key] = tables[key] | table if key in tables else table
    return tables


def load_rules(package: str) -> dict[str, list[Rule]]:
    """Each file of `rules/` is a phrase, whose alternatives are its rules in their order."""
    rules: dict[str, list[Rule]] = {}
    for path in sorted((files(package) / "rules").iterdir(), key=str):
        phrase = path.name.removesuffix(".toml")
        for name, rule in tomllib.loads(path.read_text("utf-8")).items() if phrase != path.name else ():
            if not isinstance(rule, dict) or rule.keys() != {"match", "example"}:
                raise ValueError(f"{phrase}.{name}: a rule has a `match` and an `example`, and nothing else")
            rules.setdefault(phrase, []).append(Rule(f"{phrase}.{name}", **rule))
    return rules


def load_phrases(package: str, tags: Set[str]) -> dict[str, list[str]]:
    """The sources of all phrases. A rule's match names it in the constant `rule`."""
    phrases: dict[str, list[str]] = {
        name: [source] if isinstance(source, str) else source
        for table in load_tables(package, "grammar").values()
        for name, source in table.items()
    }
    rules = load_rules(package)
    named = {rule.name: [rule.match] for group in rules.values() for rule in group}
    check(phrases | named, {*phrases, *rules}, tags)
    return phrases | {phrase: [f"{_grouped(r.match)} rule={r.name}" for r in group] for phrase, group in rules.items()}


def _grouped(match: str) -> str:
    """Brackets cost time, so only a choice at the top gets them."""
    depth = 0
    for symbol in symbols(match):
        depth += (symbol in ("(", "{")) - (symbol in (")", "}"))
        if symbol == "|" and not depth:
            return f"({match})"
    return match


def check(sources: Mapping[str, Sequence[str]], phrases: Set[str], tags: Set[str]) -> None:
    """Raises `ValueError` with every misspelling. `tags` are the features and word lists of the language."""
    used = {symbol: name for name, options in sources.items() for source in options for symbol in symbols(source)}
    tested = {flag for s in used if s.partition("=")[0] in CONDITIONS for flag in s.partition("=")[2].split(",")}
    flagged = {symbol[1:] for symbol in used if symbol[0] == "#"}
    ontology = default_ontology()
    predicates = {*ontology.fact_predicates, "day"}
    known: dict[str, Set[str]] = {
        "phrase": phrases,
        "tag": tags,
        "flag": _READ | tested,
        "condition": _SET | flagged | tags | {f"after_{predicate}" for predicate in predicates},
        "capture": _CAPTURES,
        "predicate": predicates,
        "kin": {f"{name}.{role}" for name, relation in ontology.relations.items() for role in relation.roles},
        "stance": {stance.value for stance in Stance},
        "asks": predicates | set(_NOTATION["topics"].split()),
    }
    faults = []
    for symbol, where in used.items():
        for kind, name in _names(symbol):
            if name not in known[kind]:
                meant = "".join(f"; did you mean {close}?" for close in get_close_matches(name, known[kind], 1))
                faults.append(f"{where}: unknown {kind} {name}{meant}")
    if faults:
        raise ValueError("\n".join(faults))


def _names(symbol: str) -> Iterator[tuple[str, str]]:
    """The kind and spelling of each name in a symbol. A word or a lemma may be anything."""
    name, _, value = symbol.removesuffix(":").partition("=")
    if symbol[0] == "<":
        yield "phrase", symbol[1:-1]
    elif symbol[0] == "#":
        yield "flag", symbol[1:]
    elif symbol[0] == "%":
        yield "predicate", name[1:]
    elif name in CONDITIONS and value:
        yield from (("condition", flag) for flag in value.split(","))
    elif name != symbol:
        yield "capture", name
        if value and name in ("kin", "stance", "asks"):
            yield name, value
    elif symbol not in _SYNTAX:
        yield from (("tag", tag) for tag in re.split(r"[&.!]", symbol) if tag[:1] == "@" or tag != tag.lower())
