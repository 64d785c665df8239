"""Thoughts in the notation, as memories have them."""

import pytest

from retold.agents.thinking.library import type_of
from retold.agents.thinking.notation import Plain, in_plain_words
from retold.schemas.work.thoughts import Thought


def session(*contents):
    return [
        Thought.model_construct(content=content, type=type_of(content), number=at, position=at, branch_id=None)
        for at, content in enumerate(contents, 1)
    ]


@pytest.mark.parametrize(
    ("content", "text", "confidence"),
    [
        ("L: Measure before caching.", "Measure before caching.", 1),
        ("D: Use a queue ~70%", "Use a queue", 0.7),
        ("L: The hit rate fell to ~70%", "The hit rate fell to ~70%", 1),
        ("C: The pool is too small (assumed)", "The pool is too small (not checked)", 0.5),
        ("C: It is DNS ~80% (assumed)", "It is DNS (not checked)", 0.8),
        ("H: It is the cache", "It is the cache", 0.5),
        ("I: #1 => look at the deploy", "“p95 rose”, so look at the deploy", 1),
        ("C: #2 => revert", "“the deploy did it (not checked)”, so revert", 0.5),
        ("E: -#2 it was slow before", "against “the deploy did it (not checked)”: it was slow before", 1),
        ("D: Refund order #48213", "Refund order #48213", 1),
        ("Merge #1 => done ~5%", "Merge #1 => done ~5%", 1),
    ],
)
def test_marks_become_words_and_doubts_become_confidence(content, text, confidence):
    thoughts = session("O: p95 rose", "K: the deploy did it (assumed)", content)

    assert in_plain_words(content, thoughts, thoughts[-1]) == Plain(text, confidence)
