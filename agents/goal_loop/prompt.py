"""Writes a turn's prompt within a budget of tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from retold.agents.goal_loop import plans
from retold.agents.memory_lines import tokens
from retold.agents.memory_text import literal
from retold.agents.work import goals
from retold.agents.work.wording import plain
from retold.schemas.work.actions import Action
from retold.schemas.work.agent_runs import AgentRun, PlanStep
from retold.schemas.work.memories import Memory
from retold.schemas.work.thoughts import Thought
from retold.schemas.work.workflows import ENDED, Goal

_SHORTEST = 20  # tokens of a line that is still worth showing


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
            ("Goal stack, from the root to the current goal:", 0.15, [*above, *map(_goal_line, stack)]),
            ("Advice from a person, the latest first:", 0.08, advice),
            ("Last error:", 0.05, [literal(run.last_error, None)] if run.last_error else []),
            ("Calls whose outcome is unknown:", 0.04, map(_call, self.unknown)),
            ("Notices:", 0.03, self.notices),
            ("Plan:", 0.12, self._plan()),
            ("Other goals:", 0.04, map(_goal_line, others)),
            ("Your thoughts, the latest first:", 0.08, thoughts),
        ]
        parts = [f"Turn {run.turns + 1} of at most {run.max_turns}."]
        parts += [_section(title, list(lines), int(share * budget)) for title, share, lines in sections]
        room = int(0.8 * budget) - tokens("\n\n".join(parts)) - 1
        results = [f"{_call(action)} {action.status}: {literal(_outcome(action), None)}" for action in self.actions]
        parts.append(_section("Results of your calls, the latest first:", results, room))
        return "\n\n".join(filter(None, parts))

    def _plan(self) -> list[str]:
        """Closed steps come last, since they are the first to be left out."""
        now, ordered = plans.current(self.steps), sorted(self.steps, key=lambda s: s.status in ("done", "skipped"))
        return [self._step_line(step, step is now) for step in ordered] or ["(none yet)"]

    def _step_line(self, step: PlanStep, is_current: bool) -> str:
        unmet = plans.waits_for(step, self.steps)
        waiting = f", waits for {', '.join(map(literal, unmet))}" if unmet else ""
        return f"{literal(step.id)} {'CURRENT' if is_current else step.status}{waiting}: {literal(step.title, None)}"


def _goal_line(goal: Goal) -> str:
    words = (literal(text, None) for text in (goal.title, goal.description, goal.reason) if text)
    return f"[{goal.id}] {goal.status}: {' '.join(words)}"


def _call(action: Action) -> str:
    return f"[{action.id}] {literal(action.tool or action.title)} {literal(plain(action.arguments), 300)}"


def _outcome(action: Action) -> str:
    return action.error or plain(action.result)


def _section(title: str, lines: Sequence[str], budget: int) -> str:
    """Short lines stay whole, and long ones share what is left, earlier ones getting more."""
    room = budget - tokens(title) - 1
    lines = lines[: max(room // _SHORTEST, 1)]
    shown = []
    for at, line in enumerate(lines):
        rest = lines[at + 1 :]
        kept_back = min(sum(tokens(later) + 1 for later in rest), max(room // 2, _SHORTEST * len(rest)))
        allowed = room - kept_back - 1
        if tokens(line) > allowed:
            line = line.encode()[: max(3 * allowed - 8, 0)].decode(errors="ignore") + "… (cut)"
        shown.append(f"- {line}")
        room -= tokens(line) + 1
    return "\n".join([title, *shown]) if shown else ""
