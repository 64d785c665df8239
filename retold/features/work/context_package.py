"""The context package: gathers all that an agent needs for its next step."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, zip_longest
from typing import Annotated

from pydantic import Field

from retold.agents.context import STANDING
from retold.agents.memory import Profile
from retold.agents.memory_lines import fact_line, item_line, relation_line
from retold.agents.memory_text import literal
from retold.agents.work import goals, package
from retold.agents.work.memories import ACTION_SOURCE, is_of_action
from retold.agents.work.package import ContextPackage, Line, Section
from retold.agents.work.unit_of_work import joined
from retold.features.arguments import Key, Query
from retold.features.operation import Call, Part, Scope
from retold.features.work.arguments import ContextId, Entities
from retold.features.work.attention import working_memory_of
from retold.features.work.commands import reading
from retold.features.work.search import link_waiting, search_tools
from retold.features.work.uses import uses_of
from retold.projections.facts.entities import the_one
from retold.projections.facts.entity_ids import roots_of
from retold.projections.facts.memory import WITH_ITEMS
from retold.projections.facts.profiles import profiles
from retold.projections.search.memories import MemorySearch
from retold.projections.search.naming import named_in
from retold.projections.work import memories
from retold.projections.work.memories import Criteria
from retold.projections.work.records import Reader
from retold.schemas.work.actions import Action
from retold.schemas.work.memories import Memory
from retold.schemas.work.workflows import Goal, Workflow

CONTEXT = Part("Context package")

_ACTIONS, _MEMORIES, _PROCEDURES, _LINKS, _PEOPLE = 8, 8, 3, 6, 5
_OUTCOMES = 2


@CONTEXT.route("POST /context-package", scope=Scope.READ, example={"workflow_id": "…", "step": "Draft the advice"})
def get_context_package(
    call: Call,
    workflow_id: Key,
    *,
    step: Query | None = None,
    context_id: ContextId | None = None,
    entities: Entities = (),
    max_tokens: Annotated[int, Field(ge=50, le=1_000_000)] = 2000,
) -> ContextPackage:
    """All that an agent needs for its next step, within a budget of tokens.

    That is the goal stack, working memory, recent actions, memories and procedures that bear on the `step` (or else
    the current goal), the focus's links, and what is known of the people involved.
    """
    return package_for(call, workflow_id, step, max_tokens, context_id=context_id, entities=entities)


def package_for(
    call: Call,
    workflow_id: str,
    step: str | None,
    max_tokens: int,
    *,
    context_id: str | None = None,
    entities: Sequence[str] = (),
    told: Collection[str] | None = None,
) -> ContextPackage:
    """A caller that shows the goals and the workflow's actions itself gives `told`: the other texts that it shows."""
    system, space = call.system, call.space
    with reading(call) as reader:
        workflow = reader.get(Workflow, workflow_id)
        stack = goals.stack(reader.find(Goal, workflow_id=workflow_id))
        working = working_memory_of(reader, context_id or workflow_id)
    if working.focus_id:
        link_waiting(system, space, 0, working.focus_id)
    step = step or (stack[-1].title if stack else workflow.title)
    means = search_tools(system, space, step, "hybrid")
    with reading(call) as reader:
        actions = reader.find(Action, "-number", _ACTIONS, workflow_id=workflow_id)
        search = MemorySearch(reader, step, means)
        held = sorted(working.memories, key=lambda memory: memory.id != working.focus_id)
        known = {goal.title for goal in stack}.union(told or ())

        def is_told(memory: Memory) -> bool:
            is_own_action = is_of_action(memory) and memory.workflow_id == workflow_id
            return told is not None and (is_own_action or memory.content in known)

        held = [memory for memory in held if not is_told(memory)]
        said = known | {record.id for record in (*held, *actions)}
        said.update(memory.content for memory in held)

        def not_yet_shown(found: Sequence[Memory], count: int) -> list[Memory]:
            """Without what the package already tells."""
            left: list[Memory] = []
            for memory in found:
                if (
                    len(left) < count
                    and not is_told(memory)
                    and not said
                    & {
                        memory.id,
                        memory.content,
                        memory.source == "action" and memory.action_id,
                    }
                ):
                    left.append(memory)
                    said.add(memory.content)
            return left

        procedures = not_yet_shown(search.run(Criteria(level="procedural"), 2 * _PROCEDURES), _PROCEDURES)
        linked = memories.linked(reader, working.focus_id, limit=_LINKS) if working.focus_id else []
        linked = [e for e in linked if not is_told(e.memory) and (told is None or e.memory.id not in said)]
        # Actions leave so many memories that they would crowd out what was learned.
        relevant = not_yet_shown(search.run(Criteria(of_actions="none"), 4 * _MEMORIES), _MEMORIES)
        outcomes = search.run(Criteria(source=ACTION_SOURCE, of_actions="outcomes"), 2 * _ACTIONS)
        relevant += not_yet_shown(outcomes, min(_OUTCOMES, _MEMORIES - len(relevant)))
        words = [step, *(goal.title for goal in reversed(stack))]
        people = _people(reader, entities, words, [*held, *relevant])
    sections: dict[Section, Sequence[Line]] = {
        "goal_stack": [package.goal_line(goal) for goal in stack if told is None],
        "working_memory": [
            package.memory_line(memory, "in focus, " * (memory.id == working.focus_id)) for memory in held
        ],
        "recent_actions": [package.action_line(action) for action in actions if told is None],
        "memories": [package.memory_line(memory) for memory in relevant],
        "procedures": [package.memory_line(memory) for memory in procedures],
        "focus_links": [package.memory_line(e.memory, f"{e.direction} {e.link.type}, ") for e in linked],
        "people": [line for line in chain(*zip_longest(*map(_lines_of, people))) if line],
    }
    made = package.fitted(sections, step, max_tokens, working.focus_id)
    # Lying in working memory is no use: it would be counted at every turn.
    uses_of(system).note(space, (item.id for item in (*made.memories, *made.procedures)))
    return made


def _people(reader: Reader, given: Sequence[str], words: Sequence[str], shown: Sequence[Memory]) -> list[Profile]:
    """Those asked for, those whom the step or a goal names beyond doubt, and those whom the memories concern."""
    connection, space = reader.connection, reader.space
    asked = [the_one(connection, space, name).entity_id for name in given]
    named = [one for text in joined(list(words))[:4] for one in named_in(connection, space, text[:1000])]
    concerned = roots_of(connection, space, [entity_id for memory in shown for entity_id in memory.entity_ids])
    wanted = joined(asked, [root for one in named if len(one.roots) == 1 for root in one.roots], concerned)
    wanted = wanted[: max(_PEOPLE, len(asked))]
    found = profiles(connection, space, list(wanted), WITH_ITEMS) if wanted else {}
    return [found[entity_id] for entity_id in wanted if entity_id in found]


def _lines_of(profile: Profile) -> Iterator[Line]:
    facts = sorted(profile.facts, key=lambda fact: fact.predicate not in STANDING)
    relations = (relation_line(relation, profile.entity_id) for relation in profile.relations if relation.current)
    items = sorted(profile.items, key=lambda item: not (item.is_open or item.predicate == "health"))
    in_turns = zip_longest(map(fact_line, facts), (item_line(item, profile.entity_id) for item in items), relations)
    for told in dict.fromkeys(filter(None, chain(*in_turns))):
        yield Line(profile.entity_id, f"{literal(profile.name)}: {told}")
