"""Words a chat's steps and an agent's status for a terminal."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from retold.agents.chat.bibliography import BIBLIOGRAPHY
from retold.agents.chat.shapes import ChatArtifact, ChatStep
from retold.agents.work.wording import clipped, plain
from retold.cli.output import complain, say, table
from retold.features.goal_loop.status import AgentStatus

_SHOWN = 2000  # characters of an artifact


def _lines(text: str, indent: str = "") -> list[str]:
    return [indent + line.removesuffix("\r").expandtabs(4) for line in text.split("\n")]


@dataclass(frozen=True)
class StepPrinter:
    """The assistant's words go to stdout, and all else to stderr."""

    json: bool
    thinking: bool

    def __call__(self, step: ChatStep) -> None:
        if step.type == "text" and not self.json:
            say(*_lines(step.text))
            sys.stdout.flush()
        elif step.type == "thinking" and self.thinking:
            for line in _lines(step.text, "  (thinking) "):
                complain(line)
        elif step.type == "tool_call":
            complain(f"  {step.tool} {clipped(plain(step.arguments), 200)}")
        elif step.type == "tool_result" and step.is_error:
            complain(f"  {step.tool} failed: {clipped(step.text, 200)}")
        elif step.type == "notice":
            complain(f"  {step.text}")


def artifact_lines(artifacts: Sequence[ChatArtifact]) -> Iterator[str]:
    for artifact in artifacts:
        yield from ("", f"[{artifact.position + 1}] {artifact.title} ({artifact.media_type})")
        if artifact.media_type == BIBLIOGRAPHY and isinstance(artifact.content, list):
            yield from (f"    - {_citation(work)}" for work in artifact.content)
        elif artifact.encoding == "base64" or len(text := plain(artifact.content)) > _SHOWN:
            yield "    Not shown here; --json has it whole."
        else:
            yield from _lines(text, "    ")


def _citation(work: JsonValue) -> str:
    if not (isinstance(work, dict) and work.get("title")):
        return plain(work)
    parts = (work.get(key) for key in ("authors", "year", "title", "journal", "doi", "url"))
    return ". ".join(", ".join(map(plain, part)) if isinstance(part, list) else plain(part) for part in parts if part)


def _calls(count: int) -> str:
    return f"{count} call{'s' * (count > 1)}" if count else ""


def status_lines(agent: AgentStatus) -> Iterator[str]:
    yield from table(
        (),
        [
            (f"{label}:", value)
            for label, value in (
                ("Workflow", agent.workflow_id),
                ("Goal", clipped(agent.goal, 500)),
                ("Status", f"{agent.status}: {agent.reason}" if agent.reason else agent.status),
                ("Now on", " > ".join(clipped(goal, 100) for goal in agent.goal_stack[1:])),
                ("Turns", f"{agent.turns} of {agent.max_turns}"),
                ("Cost", f"${agent.cost:.4f} of ${agent.max_cost:g}"),
                ("Last error", agent.status != "completed" and clipped(agent.last_error or "", 300)),
                ("Advice waiting", agent.advice_waiting),
            )
            if value
        ],
    )
    if agent.plan:
        rows = [(step.status, step.id, step.title, _calls(len(step.action_ids))) for step in agent.plan]
        yield from ("Plan:", *table((), rows, "  "))
    if agent.answer:
        yield from ("", *_lines(agent.answer))
    elif agent.status in ("stopped", "interrupted"):
        yield f"To go on: retold agent resume {agent.workflow_id}"


def agent_table(agents: Sequence[AgentStatus]) -> list[str]:
    rows = [(a.workflow_id, a.status, a.turns, f"${a.cost:.4f}", clipped(a.goal, 80)) for a in agents]
    none = "This space has no agent yet; `retold agent run GOAL` starts one."
    return table(("Workflow", "Status", "Turns", "Cost", "Goal"), rows) if rows else [none]
