"""What an agent did, what that waited for, and what it made."""

from typing import Literal

from pydantic import AwareDatetime, Field, JsonValue

from retold.schemas.work.record import Change, Record

ActionType = Literal["tool_use", "reasoning", "planning", "research", "analysis", "decision", "observation", "other"]
ActionEnd = Literal["completed", "failed", "skipped", "unknown"]
ActionStatus = Literal["in_progress", ActionEnd]
DependencyType = Literal["requires", "informs"]
ArtifactType = Literal[
    "text", "code", "json", "table", "data", "chart", "image", "file", "url", "bibliography", "other"
]


class Action(Record):
    """The steps that agents took. One with a tool is also in tool_calls, with its workflow as the session."""

    NOUN, TABLE, KEY = "action", "actions", "action_id"
    INDEXES = ("workflow_id number",)

    action_id: str = Field(description="The action, and its call_id in tool_calls")
    workflow_id: str = Field(description="Its workflow")
    number: int = Field(description="Its place in the workflow, from 1")
    parent_action_id: str | None = Field(default=None, description="The action that it is a part of")
    goal_id: str | None = Field(default=None, description="The goal that it serves")
    type: ActionType = Field(default="other", description="tool_use, reasoning, planning, research and so on")
    title: str = Field(description="What was done")
    reasoning: str | None = Field(default=None, description="Why it was done")
    tool: str | None = Field(default=None, description="The tool that was called")
    arguments: JsonValue = Field(default=None, description="What the tool was given")
    status: ActionStatus = Field(
        default="in_progress", description="in_progress, completed, failed, skipped, or unknown after a crash"
    )
    result: JsonValue = Field(default=None, description="What came of it")
    summary: str | None = Field(default=None, description="The outcome in a few words")
    error: str | None = Field(default=None, description="Why it failed")
    tags: tuple[str, ...] = Field(default=(), description="Labels to find it by")
    ended_at: AwareDatetime | None = Field(default=None, description="When it ended")


class ActionStarted(Change):
    NAME = "action.started"
    record: Action


class ActionCompleted(Change):
    NAME = "action.completed"
    record: Action


class Dependency(Record):
    """Which action depends on which. They never form a cycle."""

    NOUN, TABLE, KEY = "dependency", "action_dependencies", "dependency_id"
    INDEXES = ("workflow_id", "action_id", "depends_on_id")

    dependency_id: str = Field(description="The dependency")
    workflow_id: str = Field(description="The workflow of both actions")
    action_id: str = Field(description="The action that depends: the one downstream")
    depends_on_id: str = Field(description="The action that it depends on: the one upstream")
    type: DependencyType = Field(default="requires", description="requires its outcome, or is only informed by it")


class DependencyAdded(Change):
    NAME = "dependency.added"
    record: Dependency


class Artifact(Record):
    """What agents made: a content, or the path to one."""

    NOUN, TABLE, KEY = "artifact", "artifacts", "artifact_id"
    INDEXES = ("workflow_id created_at",)

    artifact_id: str = Field(description="The artifact")
    workflow_id: str = Field(description="Its workflow")
    action_id: str | None = Field(default=None, description="The action that made it")
    name: str = Field(description="What it is called")
    type: ArtifactType = Field(default="text", description="text, code, json, table, file, url and so on")
    media_type: str | None = Field(default=None, description="Such as text/markdown")
    description: str | None = Field(default=None, description="What it is")
    content: str | None = Field(default=None, description="Its text")
    path: str | None = Field(default=None, description="Where it lies. Retold never opens it")
    is_output: bool = Field(default=False, description="Whether it is a final output of the workflow")
    tags: tuple[str, ...] = Field(default=(), description="Labels to find it by")
    metadata: dict[str, JsonValue] | None = Field(default=None, description="The caller's own data")


class ArtifactRecorded(Change):
    NAME = "artifact.recorded"
    record: Artifact
