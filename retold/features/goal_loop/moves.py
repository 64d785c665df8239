"""What the model may do besides calling tools. Each move is offered as a tool, with its docstring as description."""

from inspect import getdoc
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints, ValidationError

from retold.agents.goal_loop import plans
from retold.agents.models.interface import Tool
from retold.agents.work import goals, memories
from retold.agents.work.attention import WorkingContext
from retold.agents.work.unit_of_work import UnitOfWork
from retold.agents.work.wording import clipped
from retold.features.goal_loop.runs import Outcome, check_heeded, end_current, note_thought
from retold.features.work.commands import run_in
from retold.features.work.workflows import change_goal_status, create_goal, create_workflow
from retold.schemas.errors import IllegalChange, InvalidInput
from retold.schemas.work.agent_runs import AgentRun, PlanStep, StepStatus
from retold.schemas.work.thoughts import ThoughtType
from retold.schemas.work.workflows import ENDED, Goal, Workflow

MAX_DEPTH = 4
Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=50_000)]


class _Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class Move(_Arguments):
    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        raise NotImplementedError


class RecordThought(Move):
    """Write down a step of your reasoning. Your latest thoughts are shown in each turn."""

    content: Text
    type: ThoughtType = "reasoning"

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
    depends_on: list[Id] = Field(default=[], max_length=50, description="The ids of the steps that must come first")
    status: StepStatus = "pending"


class UpdatePlan(Move):
    """Replace the plan. Give all the steps that are still to do, in order. Mark one active to do it next."""

    steps: list[Step] = Field(max_length=50)

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        where = run.current_workflow_id
        given = [PlanStep(**step.model_dump(exclude_unset=True)) for step in self.steps]
        # The loop's own steps ask for this very move, so they are done even if the model lists them again.
        done = {"status": "done", "depends_on": ()}
        steps = [step.model_copy(update=done) if step.id in (plans.RECOVER, plans.HEED) else step for step in given]
        plans.keep(unit, where, plans.replaced(plans.steps_of(unit, where), steps))
        return run.replace(advice_heeded=run.advice_given)


class AddGoal(Move):
    """Add a sub-goal, under the current goal unless you name another."""

    title: Line
    description: Text | None = None
    parent_goal_id: Id | None = None
    priority: int = Field(default=3, ge=1, le=5, description="1 is the most urgent")

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        where, more = run.current_workflow_id, self.model_dump(include={"description", "priority"})
        run_in(unit, create_goal, where, self.title, parent_goal_id=_goal(unit, run, self.parent_goal_id).id, **more)
        return run


class EndGoal(Move):
    """End a sub-goal, with those under it: the current one, unless you name another."""

    status: Literal["completed", "failed", "abandoned"] = "completed"
    reason: Text | None = Field(default=None, description="What came of it")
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
    """Step into a large, separate piece of work, with a plan and a working memory of its own."""

    goal: Text

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        check_heeded(run)
        depth, inner = 0, run.current_workflow_id
        while inner != run.workflow_id and (parent_id := unit.get(Workflow, inner).parent_workflow_id):
            depth, inner = depth + 1, parent_id
        if depth >= MAX_DEPTH:
            raise IllegalChange(f"sub-workflows nest at most {MAX_DEPTH} deep; add a goal instead")
        sub = run_in(
            unit, create_workflow, clipped(self.goal, 200), goal=self.goal, parent_workflow_id=run.current_workflow_id
        )
        return run.replace(current_workflow_id=sub.id)


class EndSubworkflow(Move):
    """End the sub-workflow, and take its result back to the workflow above."""

    result: Text
    outcome: Outcome = "completed"

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        check_heeded(run)
        if run.current_workflow_id == run.workflow_id:
            raise IllegalChange("you are in no sub-workflow; call finish to end the work")
        return end_current(unit, run, self.outcome, self.result)


class Finish(Move):
    """End the work: with the whole answer for the person who set the goal, or with why it cannot be reached."""

    answer: Text
    outcome: Outcome = "completed"

    def make(self, unit: UnitOfWork, run: AgentRun) -> AgentRun:
        check_heeded(run)
        if run.current_workflow_id != run.workflow_id:
            raise IllegalChange("you are in a sub-workflow; call end_subworkflow first")
        return end_current(unit, run, self.outcome, self.answer)


MOVES: dict[str, type[Move]] = {
    "record_thought": RecordThought,
    "remember": Remember,
    "update_plan": UpdatePlan,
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


def move_tools() -> tuple[Tool, ...]:
    schemas = {name: move.model_json_schema() for name, move in MOVES.items()}
    return tuple(Tool(name, getdoc(MOVES[name]) or "", _inlined(schema, schema)) for name, schema in schemas.items())


def _inlined(part: Any, whole: dict[str, Any]) -> Any:
    """Without `$ref`, which some OpenAI-compatible servers cannot follow."""
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        return _inlined(whole["$defs"][part["$ref"].rpartition("/")[2]], whole)
    return {key: _inlined(value, whole) for key, value in part.items() if key != "$defs"}
