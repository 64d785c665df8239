"""Writes a turn's prompt within a budget of tokens."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from retold.agents.chat.reading import PAGE, Readable, cut_note
from retold.agents.goal_loop import plans
from retold.agents.memory_lines import tokens
from retold.agents.memory_text import literal
from retold.agents.work import goals
from retold.agents.work.wording import plain
from retold.schemas.work.actions import Action, Artifact
from retold.schemas.work.agent_runs import AgentRun, PlanStep
from retold.schemas.work.memories import Memory
from retold.schemas.work.thoughts import Thought
from retold.schemas.work.workflows import ENDED, Goal

_SHORTEST = 20  # tokens of a line that is still worth showing
_SHORTEST_LISTED = 45
_SHORTEST_RESULT = 150  # with its call, and the way to the rest


@cache
def system_prompt() -> str:
    return (files(__package__) / "system.txt").read_text("utf-8").strip()


@dataclass(frozen=True)
class Situation:
    """Lists of things that happened have the latest first."""

    run: AgentRun
    goals_above: Sequence[Goal]  # the root goals of the workflows that the current one is nested in
    tree: Sequence[Goal]
    steps: plans.Steps
    advice: Sequence[Memory]
    thoughts: Sequence[Thought]
    actions: Sequence[Action]
    latest: Collection[str]  # the actions of the last turn that made any
    older: Sequence[Action]  # before `actions`, or in other workflows of this agent
    artifacts: Sequence[Artifact]
    unknown: Sequence[Action]
    notices: Sequence[str]

    def text(self, budget: int) -> str:
        """Takes at most four fifths of the budget. The rest, and what it leaves unused, is the context package's."""
        run, stack = self.run, goals.stack(self.tree)
        new = run.advice_given - run.advice_heeded
        advice = (f"{'NEW ' * (at < new)}{literal(memory.content, None)}" for at, memory in enumerate(self.advice))
        others = sorted((goal for goal in self.tree if goal not in stack), key=lambda goal: goal.status in ENDED)
        above = [f"above this sub-workflow: {literal(goal.title, None)}" for goal in self.goals_above]
        thoughts = (f"{thought.type}: {literal(thought.content, None)}" for thought in self.thoughts)
        sections: list[tuple[str, float, Iterable[str]]] = [
            ("Goal stack, from the root to the current goal:", 0.12, [*above, *map(_goal_line, stack)]),
            ("Advice from a person, the latest first:", 0.08, advice),
            ("Last error:", 0.05, [literal(run.last_error, None)] if run.last_error else []),
            ("Calls whose outcome is unknown:", 0.04, map(_call, self.unknown)),
            ("Notices:", 0.03, self.notices),
            ("Plan:", 0.14, self._plan()),
            ("Other goals:", 0.04, map(_goal_line, others)),
            ("Your thoughts, the latest first:", 0.08, thoughts),
        ]
        parts = [f"Turn {run.turns + 1} of at most {run.max_turns}."]
        parts += [_section(title, list(lines), int(share * budget)) for title, share, lines in sections]
        listings = {
            "Artifacts, the latest first:": [*map(_artifact_line, self.artifacts)],
            "Earlier results, the latest first:": [readable_result(action).line() for action in self.older],
        }
        parts += [_section(title, lines, budget // 16, _SHORTEST_LISTED) for title, lines in listings.items()]
        room = int(0.8 * budget) - tokens("\n\n".join(parts)) - 1
        parts.append(
            _section("Results of your calls, the latest first:", self._results(budget), room, _SHORTEST_RESULT)
        )
        return "\n\n".join(filter(None, parts))

    def _results(self, budget: int) -> list["_Result"]:
        """The last turn's are shown at length. Earlier ones have been seen, and would be paid for in every turn."""
        fresh = self.latest or [action.id for action in self.actions[:1]]
        served = {action_id: step.id for step in self.steps for action_id in step.action_ids}
        results = []
        for action in self.actions:
            step = f" for {literal(served[action.id])}" if action.id in served else ""
            lead, text = f"{_call(action)}{step} {action.status}:", readable_result(action).text
            if action.error and action.error in (self.run.last_error or ""):
                lead, text = f"{lead} see the last error", ""
            results.append(_Result(action.id, lead, text, budget // (3 if action.id in fresh else 24)))
        return results

    def _plan(self) -> list[str]:
        """Closed steps come last, since they are the first to be left out."""
        now, ordered = plans.current(self.steps), sorted(self.steps, key=lambda s: s.status in ("done", "skipped"))
        return [self._step_line(step, step is now) for step in ordered] or ["(none yet)"]

    def _step_line(self, step: PlanStep, is_current: bool) -> str:
        unmet = plans.waits_for(step, self.steps)
        waiting = f", waits for {', '.join(map(literal, unmet))}" if unmet else ""
        outcome = f" Outcome: {literal(step.outcome, None)}" if step.outcome else ""
        status = "CURRENT" if is_current else step.status
        return f"{literal(step.id)} {status}{waiting}: {literal(step.title, None)}{outcome}"


def page_length(budget: int) -> int:
    """The most characters of one reading, so that it fits the room that a new result has."""
    return min(PAGE, budget * 2 // 3)


def readable_result(action: Action) -> Readable:
    return Readable(
        action.id, f"{action.tool or action.title} {plain(action.arguments)}", action.error or plain(action.result)
    )


def readable_artifact(artifact: Artifact) -> Readable:
    is_binary = (artifact.metadata or {}).get("encoding") == "base64"
    return Readable(artifact.id, artifact.name, artifact.content or "", is_binary)


@dataclass(frozen=True)
class _Result:
    id: str
    lead: str
    text: str
    most: int  # tokens of the text

    def line(self, allowed: int | None = None) -> str:
        """One that is cut says where, and how to read on."""
        whole = f"{self.lead} {literal(self.text, None)}" if self.text else self.lead
        if tokens(self.text) <= self.most and (allowed is None or tokens(whole) <= allowed):
            return whole

        def cut_at(length: int) -> str:
            return f"{self.lead} {literal(self.text[:length], None)} {cut_note(self.id, length, len(self.text))}"

        room = min(tokens(cut_at(0)) + self.most, allowed or tokens(whole))
        fitting = bisect_right(range(1, len(self.text)), room, key=lambda length: tokens(cut_at(length)))
        return cut_at(fitting)


def _artifact_line(artifact: Artifact) -> str:
    return readable_artifact(artifact).line() + (f", from [{artifact.action_id}]" if artifact.action_id else "")


def _goal_line(goal: Goal) -> str:
    words = (literal(text, None) for text in (goal.title, goal.description, goal.reason) if text)
    return f"[{goal.id}] {goal.status}: {' '.join(words)}"


def _call(action: Action) -> str:
    return f"[{action.id}] {literal(action.tool or action.title)} {literal(plain(action.arguments), 300)}"


def _section(title: str, given: Sequence[str | _Result], budget: int, shortest: int = _SHORTEST) -> str:
    """Short lines stay whole, and long ones share what is left, earlier ones getting more."""
    room = budget - tokens(title) - 1
    given = given[: max(room // shortest, 1)]
    lines = [one if isinstance(one, str) else one.line() for one in given]
    shown = []
    for at, line in enumerate(lines):
        rest = lines[at + 1 :]
        kept_back = min(sum(tokens(later) + 1 for later in rest), max(room // 2, shortest * len(rest)))
        allowed = room - kept_back - 1
        if tokens(line) > allowed and isinstance(result := given[at], _Result):
            line = result.line(allowed)
        if tokens(line) > allowed:
            line = line.encode()[: max(3 * allowed - 8, 0)].decode(errors="ignore") + "… (cut)"
        shown.append(f"- {line}")
        room -= tokens(line) + 1
    return "\n".join([title, *shown]) if shown else ""
