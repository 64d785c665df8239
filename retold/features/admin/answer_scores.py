"""Scores `ask` on a file of questions about the memory as it is."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import IO

from retold.agents.answering.judging import is_right
from retold.agents.models.interface import Reply, Request
from retold.evaluation.questions import Question, read_questions
from retold.features.admin.evaluate import percent
from retold.features.memory.answers import answer_with
from retold.features.operation import Call, local
from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput

_AT_ONCE = 4


class Marked(Frozen):
    query: str
    expected: str
    answer: str
    right: bool
    category: str
    input_tokens: int  # for answering, cached ones included


class AnswerScore(Frozen):
    """Percentages of answers that the model judged right."""

    total: int
    right: float
    categories: dict[str, float]
    input_tokens_a_question: int
    answers: list[Marked]


@local
def score_answers(call: Call, file: IO[bytes], max_cost: float | None) -> AnswerScore:
    if not (questions := list(read_questions(file, call.space, answered=True))):
        raise InvalidInput(f"{file.name}: holds no questions")
    caller = call.system.caller("ASK", max_cost)

    def mark(question: Question) -> Marked:
        read = 0

        def complete(request: Request) -> Reply:
            nonlocal read
            reply = caller.complete(question.space, "ask", request)
            read += reply.usage.input_tokens + reply.usage.cache_read_tokens + reply.usage.cache_write_tokens
            return reply

        given = answer_with(replace(call, space=question.space), question.query, None, complete)
        judge = partial(caller.complete, question.space, "eval")
        right = given.known and is_right(question.query, question.answer, given.answer, judge)
        told = {"query": question.query, "expected": question.answer, "category": question.category}
        return Marked(**told, answer=given.answer, right=right, input_tokens=read)

    marked, tallies = [], defaultdict(list)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for one in pool.map(mark, questions):
            marked.append(one)
            tallies[one.category].append(one.right)
            call.report("questions", len(questions) - len(marked))
    return AnswerScore(
        total=len(marked),
        right=percent([one.right for one in marked]),
        categories={category: percent(tally) for category, tally in sorted(tallies.items()) if category},
        input_tokens_a_question=sum(one.input_tokens for one in marked) // len(marked),
        answers=marked,
    )
