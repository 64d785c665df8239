"""The notation of the grammars, and that the shipped grammars are sound."""

import re

import pytest

from retold.agents.extraction.local.english import English
from retold.agents.extraction.local.patterns import Chart, Grammar
from retold.agents.extraction.local.russian import Russian


def longest(pattern, text, at=0):
    chart = Chart([frozenset({"_", *word.split("/")}) for word in text.split()])
    return Grammar({"rule": [pattern], "pair": ["a b"]})["rule"].longest(chart, at)


@pytest.mark.parametrize(
    ("pattern", "text", "end"),
    [
        ("a b? c", "a c", 2),
        ("a (b | c)+ c", "a b c c", 4),
        ("a.NOUN", "a", None),
        ("a.!NOUN", "a/NOUN", None),
        ("{ a b? c }", "c a d", 2),
        ("{ a b c }", "c a", None),
        ("<pair>*", "a b a b a", 4),
        ("a >b", "a b", 1),
        ("a !b", "a b", None),
        ("_ &a b", "a b", 2),
        ("^ a $", "a ,/BREAK b", 1),
        ("a $", "a b", None),
        ("b ^ a", "b a", None),
    ],
)
def test_a_pattern_matches_as_far_as_it_can(pattern, text, end):
    found = longest(pattern, text)
    assert (found and found.end) == end


def test_captures_nest_and_constants_take_no_token():
    [who, flag] = longest("who:(a name:b) #sure", "a b").captures
    assert (who.name, who.start, who.end, who.inner[0].start) == ("who", 0, 2, 1)
    assert (flag.name, flag.constant) == ("sure", "")


@pytest.mark.parametrize("pattern", ["(a b", "a b)"])
def test_a_stray_bracket_names_its_rule(pattern):
    with pytest.raises(ValueError, match=re.escape(pattern)):
        longest(pattern, "a b")


@pytest.mark.parametrize("language", [English, Russian])
def test_every_phrase_of_a_grammar_compiles(language):
    phrases = language().phrases
    grammar = Grammar(phrases)
    assert all(grammar[name] for name in phrases)
