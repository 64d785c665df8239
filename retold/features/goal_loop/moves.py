"""What the model may do besides calling tools. Each move is offered as a tool, with its docstring as description."""

from functools import cache
from inspect import getdoc
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints, ValidationError
from pydantic.json_schema import SkipJsonSchema

from retold.agents.chat.tool_schemas import own_schema
from retold.agents.goal_loop import plans
from retold.agents.models.interface import Tool
from retold.agents.work import goals, memories
from retold.agents.work.attention import WorkingContext
from retold.agents.work.unit_of_work import UnitOfWork
from retold.agents.work.wording import clipped
from retold.features.goal_loop.runs import Outcome, check_heeded, end_current, lineage_of, note_thought
from retold.features.work.commands import run_in
from retold.features.work.workflows import change_goal_status, create_goal, create_workflow
from retold.schemas.errors import IllegalChange, InvalidInput
from retold.schemas.work.agent_runs import AgentRun, PlanStep, StepStatus
from retold.schemas.work.thoughts import ThoughtType
from retold.schemas.work.workflows import ENDED, Goal

MAX_DEPTH = 4
_MAX_OUTCOME = 1000
Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=50_000)]


class _Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class Move(_Arguments):
    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        raise NotImplementedError


class RecordThought(Move):
    """Write down reasoning that you need in your next turns."""

    content: Text
    type: SkipJsonSchema[ThoughtType] = "reasoning"

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        note_thought(unit, run.current_workflow_id, self.content, self.type)
        return run


class Remember(Move):
    """Keep a finding in working memory, and for later work."""

    content: Text
    type: Literal["fact", "insight", "procedure", "observation"] = "fact"
    importance: float = Field(default=6, ge=0, le=9)

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        where = run.current_workflow_id
        learned = memories.Learning(self.content, where, type=self.type, importance=self.importance, source="agent")
        WorkingContext(unit, where).add(memories.store(unit, learned).id)
        return run


class Step(_Arguments):
    id: Id
    title: Line
    depends_on: list[Id] = Field(default=[], max_length=50)
    status: SkipJsonSchema[StepStatus] = "pending"


class UpdatePlan(Move):
    """Set the plan: all the steps still to do, in order."""

    steps: list[Step] = Field(max_length=50)

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        where = run.current_workflow_id
        given = [PlanStep(**step.model_dump(exclude_unset=True)) for step in self.steps]
        # The loop's own steps ask for this very move, so they are done even if the model lists them again.
        done = {"status": "done", "depends_on": ()}
        steps = [step.model_copy(update=done) if step.id in (plans.RECOVER, plans.HEED) else step for step in given]
        plans.keep(unit, where, plans.replaced(plans.steps_of(unit, where), steps))
        return run.replace(advice_heeded=run.advice_given)


class EndStep(Move):
    """Close a step of the plan."""

    id: Id
    status: Literal["done", "failed", "skipped"] = "done"
    outcome: Text | None = Field(default=None, description="What came of it. It stays in your prompt")

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        where = run.current_workflow_id
        outcome = self.outcome and clipped(self.outcome, _MAX_OUTCOME)
        plans.keep(unit, where, plans.ended(plans.steps_of(unit, where), self.id, self.status, outcome))
        return run


class AddGoal(Move):
    """Add a sub-goal, by default under the current goal."""

    title: Line
    description: SkipJsonSchema[Text | None] = None
    parent_goal_id: Id | None = None
    priority: int = Field(default=3, ge=1, le=5, description="1 is first")

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        where, more = run.current_workflow_id, self.model_dump(include={"description", "priority"})
        run_in(unit, create_goal, where, self.title, parent_goal_id=_goal(unit, run, self.parent_goal_id).id, **more)
        return run


class EndGoal(Move):
    """End a sub-goal, by default the current one."""

    status: Literal["completed", "failed", "abandoned"] = "completed"
    reason: Text | None = None
    goal_id: Id | None = None

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        if (goal := _goal(unit, run, self.goal_id)).parent_goal_id is None:
            way = "finish" if run.current_workflow_id == run.workflow_id else "end_subworkflow"
            raise IllegalChange(f"that is the root goal; call {way} to end it")
        tree = unit.find(Goal, workflow_id=goal.workflow_id)
        for other in tree:
            if other.status not in ENDED and goal.id in (above.id for above in goals.stack(tree, other.id)[:-1]):
                run_in(unit, change_goal_status, other.id, "abandoned")
        run_in(unit, change_goal_status, goal.id, self.status, reason=self.reason)
        return run


class StartSubworkflow(Move):
    """Step into a large, separate piece of work with its own plan."""

    goal: Text

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        check_heeded(run)
        if len(lineage_of(unit, run)) > MAX_DEPTH:
            raise IllegalChange(f"sub-workflows nest at most {MAX_DEPTH} deep; add a goal instead")
        sub = run_in(
            unit, create_workflow, clipped(self.goal, 200), goal=self.goal, parent_workflow_id=run.current_workflow_id
        )
        return run.replace(current_workflow_id=sub.id)


class _Ending(Move):
    outcome: Outcome = "completed"
    steps_done: list[Id] | None = Field(default=None, max_length=1000, description="The open steps that were achieved")

    def settle_plan(self, unit: UnitOfWork, run: AgentRun) -> None:
        """In its last turn the model is not asked back, or its answer would be lost."""
        steps = plans.steps_of(unit, run.current_workflow_id)
        unsaid = self.steps_done is None and self.outcome == "completed" and run.turns < run.max_turns
        if unsaid and (tried := plans.undecided(steps)):
            raise IllegalChange(
                f"these steps are open: {', '.join(tried)}. Give as steps_done those that were achieved"
            )
        plans.keep(unit, run.current_workflow_id, plans.settled(steps, self.steps_done or ()))


class EndSubworkflow(_Ending):
    """End the sub-workflow, and take its result back."""

    result: Text

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        check_heeded(run)
        if run.current_workflow_id == run.workflow_id:
            raise IllegalChange("you are in no sub-workflow; call finish to end the work")
        self.settle_plan(unit, run)
        return end_current(unit, run, self.outcome, self.result)


class Finish(_Ending):
    """End the work, with the whole answer or with why there is none."""

    answer: Text

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        check_heeded(run)
        if run.current_workflow_id != run.workflow_id:
            raise IllegalChange("you are in a sub-workflow; call end_subworkflow first")
        self.settle_plan(unit, run)
        return end_current(unit, run, self.outcome, self.answer)


MOVES: dict[str, type[Move]] = {
    "record_thought": RecordThought,
    "remember": Remember,
    "update_plan": UpdatePlan,
    "end_step": EndStep,
    "add_goal": AddGoal,
    "end_goal": EndGoal,
    "start_subworkflow": StartSubworkflow,
    "end_subworkflow": EndSubworkflow,
    "finish": Finish,
}


def _goal(unit: UnitOfWork, run: AgentRun, goal_id: str | None) -> Goal:
    tree = unit.find(Goal, workflow_id=run.current_workflow_id)
    if found := [goal for goal in tree if goal.id == goal_id] if goal_id else goals.stack(tree):
        return found[-1]
    raise InvalidInput("this workflow has no such goal")


def move_of(name: str, arguments: JsonValue) -> Move:
    try:
        return MOVES[name].model_validate(arguments)
    except ValidationError as error:
        causes = (
            f"{'.'.join(map(str, problem['loc'])) or 'arguments'}: {problem['msg']}" for problem in error.errors()[:3]
        )
        raise InvalidInput("; ".join(causes)) from None


@cache
def move_tools() -> tuple[Tool, ...]:
    return tuple(Tool(name, getdoc(move) or "", own_schema(move)) for name, move in MOVES.items())
