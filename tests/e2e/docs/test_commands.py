"""The commands that the docs show are those of the real command line. None of them is run."""

import re
import shlex

import click
import pytest

from retold.cli.main import retold
from tests.e2e.docs.pages import PAGES, fenced

_IN_A_LINE = re.compile(r"(?:^(?:\w+=\S+ )*|\.venv/bin/|-- |\| |&& )retold (.*)", re.M)
_IN_PROSE = re.compile(r"`retold ([^`]+)`")


def words_of(line):
    return shlex.split(re.split(r" [|>&]+ ", line)[0], comments=True)


def parse(words, command=retold):
    context = click.Context(command)
    _, rest, _ = command.make_parser(context).parse_args(list(words))
    if rest:
        inner = command.get_command(context, rest[0]) if isinstance(command, click.Group) else None
        if inner is None:
            raise click.UsageError(f"{command.name} does not take {rest[0]!r}")
        parse(rest[1:], inner)


def look_up(words, command=retold):
    """Prose names a flag without its value, and has capitals for what the reader fills in."""
    context = click.Context(command)
    if isinstance(command, click.Group) and words and words[0][0].islower():
        if (inner := command.get_command(context, words[0])) is None:
            raise click.UsageError(f"{command.name} has no command {words[0]!r}")
        return look_up(words[1:], inner)
    known = {flag for parameter in command.get_params(context) for flag in (*parameter.opts, *parameter.secondary_opts)}
    if unknown := {word for word in words if re.match("--?[a-z]", word)} - known:
        raise click.NoSuchOption(min(unknown))
    return None


def mistakes(check, lines):
    assert lines
    found = []
    for page, line in lines:
        try:
            check(words_of(line))
        except click.UsageError as error:
            found.append(f"{page}: retold {line}: {error.format_message()}")
    return found


def test_every_command_line_parses():
    scripts = [(page, block.replace("\\\n", " ")) for page, text in PAGES.items() for block in fenced(text, "sh")]
    assert mistakes(parse, [(page, line) for page, script in scripts for line in _IN_A_LINE.findall(script)]) == []


def test_every_command_and_flag_named_in_prose_exists():
    assert mistakes(look_up, [(page, line) for page, text in PAGES.items() for line in _IN_PROSE.findall(text)]) == []


@pytest.mark.parametrize("check", [parse, look_up])
@pytest.mark.parametrize("line", ["shew Ivan", "show Ivan --as-off 2023", "keys make", "work get-goal ID --nope"])
def test_a_misspelt_command_or_flag_is_noticed(check, line):
    assert mistakes(check, [("page", line)])
