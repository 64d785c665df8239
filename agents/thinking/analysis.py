"""What can be read off a session's thoughts, with no model: its shape, its loose ends and its lessons."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from pydantic import Field

from retold.schemas.base import Frozen
from retold.schemas.work.thoughts import Thought

_EXCERPT = 200
_LESSONS = ("decision", "insight", "reflection", "summary", "conclusion")


class Moment(Frozen):
    thought_id: str
    number: int
    branch_id: str | None = None
    type: str
    excerpt: str


class Branch(Frozen):
    branch_id: str
    branch_from: int | None = None
    thoughts: int
    closed: bool = Field(description="Whether its last thought needed no next one")


class Analysis(Frozen):
    thoughts: int
    concluded: bool = Field(description="Whether the main line's last thought needed no next one")
    branches: list[Branch]
    revisions: list[Moment]
    questions: list[Moment] = Field(description="Those that no later thought revised")
    key_moments: list[Moment] = Field(description="What extract_learnings stores, unless it is told otherwise")
    notes: list[str] = Field(description="Loose ends, in words")


class Metrics(Frozen):
    thoughts: int
    branches: int
    revisions: int
    critiques: int
    by_type: dict[str, int]
    depth: int = Field(description="Thoughts on the longest line from the first one")
    revision_rate: float
    first_total: int | None = Field(default=None, description="How many thoughts the first one expected")
    last_total: int | None = None
    words: int
    seconds: float = Field(description="From the first thought to the last")
    median_gap_seconds: float | None = None


def _moment(thought: Thought) -> Moment:
    excerpt = thought.content[:_EXCERPT] + "…" * (len(thought.content) > _EXCERPT)
    return Moment.model_validate(vars(thought) | {"excerpt": excerpt})


def _lines(thoughts: Sequence[Thought]) -> dict[str | None, list[Thought]]:
    lines: dict[str | None, list[Thought]] = {}
    for thought in thoughts:
        lines.setdefault(thought.branch_id, []).append(thought)
    return lines


def _unrevised(thoughts: Sequence[Thought]) -> list[Thought]:
    """A revision on a branch is a what-if, and leaves the line that it came from as it was."""
    revised = {(thought.revises_id, thought.branch_id) for thought in thoughts}
    return [thought for thought in thoughts if (thought.id, thought.branch_id) not in revised]


def lessons(thoughts: Sequence[Thought]) -> list[Thought]:
    """Decisions, insights, conclusions and the main line's corrections, but none that was itself corrected."""
    unrevised = _unrevised(thoughts)
    main = [thought for thought in unrevised if thought.branch_id is None]
    # A backward chain states its conclusion first.
    ends = {
        thought.id
        for thought in main
        if thought.revises or (not thought.next_needed and thought.direction == "forward")
    }
    ends |= {thought.id for thought in main if thought.position == 1 and thought.direction == "backward"}
    return [thought for thought in unrevised if thought.type in _LESSONS or thought.id in ends] or main[-1:]


def analysis(thoughts: Sequence[Thought]) -> Analysis:
    lines = _lines(thoughts)
    concluded = None in lines and not lines[None][-1].next_needed
    branches = [
        Branch(branch_id=name, branch_from=line[0].branch_from, thoughts=len(line), closed=not line[-1].next_needed)
        for name, line in lines.items()
        if name
    ]
    notes = [f"The branch {branch.branch_id!r} was left open." for branch in branches if not branch.closed]
    if not concluded:
        notes.append("The main line has not concluded." if thoughts else "There are no thoughts yet.")
    tested = max((thought.position for thought in thoughts if thought.type in ("evidence", "observation")), default=0)
    unrevised = _unrevised(thoughts)
    if untested := [
        f"#{thought.number}" for thought in unrevised if thought.type == "hypothesis" and thought.position > tested
    ]:
        notes.append(f"No evidence or observation follows the hypothesis in {', '.join(untested)}.")
    return Analysis(
        thoughts=len(thoughts),
        concluded=concluded,
        branches=branches,
        revisions=[_moment(thought) for thought in thoughts if thought.revises],
        questions=[_moment(thought) for thought in unrevised if thought.type == "question"],
        key_moments=[_moment(thought) for thought in lessons(thoughts)],
        notes=notes,
    )


def metrics(thoughts: Sequence[Thought]) -> Metrics:
    depths: dict[str | None, int] = {}
    for thought in thoughts:
        depths[thought.id] = depths.get(thought.previous_id, 0) + 1
    gaps = [(later.created_at - earlier.created_at).total_seconds() for earlier, later in pairwise(thoughts)]
    revisions = sum(bool(thought.revises) for thought in thoughts)
    return Metrics(
        thoughts=len(thoughts),
        branches=len(_lines(thoughts).keys() - {None}),
        revisions=revisions,
        critiques=sum(bool(thought.critique) for thought in thoughts),
        by_type=dict(Counter[str](thought.type for thought in thoughts)),
        depth=max(depths.values(), default=0),
        revision_rate=round(revisions / (len(thoughts) or 1), 3),
        first_total=thoughts[0].total if thoughts else None,
        last_total=thoughts[-1].total if thoughts else None,
        words=sum(len(thought.content.split()) for thought in thoughts),
        seconds=round(sum(gaps), 3),
        median_gap_seconds=round(median(gaps), 3) if gaps else None,
    )
