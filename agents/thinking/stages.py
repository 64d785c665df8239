"""Which thinking operations a session may use, and the step that unlocks each of the others."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from retold.schemas.errors import Conflict
from retold.schemas.work.thoughts import Domain, SessionState, ThoughtChain

Stage = Literal["entry", "started", "primed", "domain"]
STAGES: tuple[Stage, ...] = get_args(Stage)
DOMAINS: tuple[Domain, ...] = get_args(Domain)

UNLOCKS: dict[Stage, tuple[str, ...]] = {
    "entry": ("get_state", "list_sessions", "navigate", "start_new", "load_context", "list_roots", "bind_root"),
    "started": (
        "cipher",
        "get_session",
        "resume_session",
        "update_session",
        "export_session",
        "analyze_session",
        "delete_session",
    ),
    "primed": ("add_thought", "read_thoughts", "critique_thought", "get_reasoning_guide"),
    "domain": ("list_mental_models", "get_mental_model"),
}
NOTEBOOKS: Stage = "primed"
REVEALS = {"analyze_session": ("extract_learnings", "session_metrics")}

REVEALED_BY = {name: by for by, revealed in REVEALS.items() for name in revealed}
NEEDS: dict[str, Stage] = {name: stage for stage, names in UNLOCKS.items() for name in names}
NEEDS |= {name: NEEDS[by] for name, by in REVEALED_BY.items()}

_STEP_TO: dict[Stage, str] = {
    "started": "call start_new (or load_context, for an earlier session) and pass the session_id that it gives",
    "primed": "call cipher with the session_id",
    "domain": f"call navigate with the session_id and a domain ({', '.join(DOMAINS)})",
}


class Locked(Conflict):
    """The thinking session has not come that far. The message names the step that is missing."""


@dataclass(frozen=True)
class Progress:
    """A session at one moment."""

    chain: ThoughtChain
    state: SessionState
    now: datetime

    @property
    def stage(self) -> Stage:
        if not self.state.primed:
            return "started"
        return "domain" if self.state.domain else "primed"

    @property
    def revealed(self) -> list[str]:
        return [
            entry.operation
            for entry in self.state.revealed
            if self.now < entry.until and self.chain.thought_count < entry.until_thoughts
        ]


def steps_to(needed: Stage, progress: Progress | None) -> list[str]:
    reached = STAGES.index(progress.stage if progress else "entry")
    chosen = progress and progress.state.domain
    missing = STAGES[reached + 1 : STAGES.index(needed) + 1]
    return [_STEP_TO[stage] for stage in missing if not (stage == "domain" and chosen)]


def steps_for(operation: str, progress: Progress | None, needed: Stage | None = None) -> list[str]:
    """Empty if it is open. `needed` is for an operation that is not listed here, such as a notebook's."""
    steps = steps_to(needed or NEEDS.get(operation, "entry"), progress)
    if (by := REVEALED_BY.get(operation)) and not (progress and operation in progress.revealed):
        steps.append(f"call {by}, which reveals it until it goes unused")
    return steps


def check(operation: str, progress: Progress | None, needed: Stage | None = None) -> None:
    if steps := steps_for(operation, progress, needed):
        raise Locked(f"{operation} is locked. To unlock it, {', then '.join(steps)}")


def available(progress: Progress | None) -> list[str]:
    return [name for name in NEEDS if not steps_for(name, progress)]


def next_step(progress: Progress | None) -> str:
    if progress is None:
        return "Call start_new to begin a session, or list_sessions and then load_context to go on with one."
    if progress.chain.status != "active":
        return "The session has ended. Call analyze_session to learn from it, or resume_session to go on."
    if progress.stage == "started":
        return "Call cipher with this session_id. It gives the notation, and unlocks thoughts and notebooks."
    if progress.stage == "primed":
        return f"Call add_thought. To unlock mental models, {_STEP_TO['domain']}."
    return "Call add_thought, or list_mental_models for a method that suits the problem."
