"""For the OpenAI Agents SDK. It only fits the SDK's shapes, and imports nothing of it."""

import inspect
from dataclasses import dataclass, replace
from typing import Any

from retold.client.memory import AsyncRetold
from retold.features.memory.assistant import Added
from retold.integrations.queries import latest_words

_FIRST_INPUT = "_retold_first_input"
_NESTED = "For context, here is the conversation so far"


@dataclass(frozen=True)
class RetoldMemory:
    memory: AsyncRetold
    user_id: str
    max_tokens: int = 1000

    async def with_context(self, data: Any) -> Any:
        """A `call_model_input_filter` of `RunConfig`. It adds the context to each agent's instructions."""
        given = data.model_data
        query = latest_words([*_keep_first_input(self.user_id), *given.input])
        known = await self.memory.context(user_id=self.user_id, query=query, max_tokens=self.max_tokens)
        return replace(given, instructions="\n\n".join(filter(None, (given.instructions, known.text))) or None)

    async def log(self, result: Any) -> Added:
        """Takes what `Runner.run` returned."""
        first = vars(result.context_wrapper).get(_FIRST_INPUT, {}).get(self.user_id)
        if first in (None, _listed(result.input)) or not _handoffs(result.new_items):
            history = result.to_input_list()
        else:
            history = first + [item.to_input_item() for item in result.new_items if item.type != "tool_approval_item"]
        return await self.memory.add([item for item in history if not _is_nested_history(item)], user_id=self.user_id)


def _keep_first_input(user_id: str) -> list[Any]:
    """Notes the run's input on its `RunContextWrapper`, as the SDK keeps no copy when a handoff rewrites it.

    The SDK does not pass that object to a filter, and nothing else ties a model call to its result. One wrapper may
    serve several runs, and several users at once.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        run, state, config = map(frame.f_locals.get, ("context_wrapper", "run_state", "run_config"))
        if run and state and config:
            noted, given = vars(run).setdefault(_FIRST_INPUT, {}), _listed(state._original_input)
            if not state._current_turn:
                noted[user_id] = vars(state).setdefault(_FIRST_INPUT, given)
            elif user_id not in noted:  # a saved run, which was logged before it was saved
                noted[user_id] = [] if _passed_a_filter(state, config) else given
            return list(noted[user_id])
    return []


def _listed(given: str | list[Any]) -> list[Any]:
    return [{"content": given, "role": "user"}] if isinstance(given, str) else list(given)


def _handoffs(items: list[Any]) -> list[Any]:
    return [item for item in items if item.type == "handoff_output_item"]


def _passed_a_filter(state: Any, config: Any) -> bool:
    """Whether a handoff may have put the program's own words in the place of the user's."""
    sources = [item.source_agent for item in _handoffs(state._session_items)]
    filters = [getattr(handoff, "input_filter", None) for agent in sources for handoff in agent.handoffs]
    return bool(sources) and any([config.handoff_input_filter, config.handoff_history_mapper, *filters])


def _is_nested_history(item: Any) -> bool:
    """The SDK's copy of earlier turns, which comes back in the next run's input. A saved run has it as a block."""
    match item:
        case {"role": "assistant", "content": str(text) | [{"text": str(text)}]}:
            return text.startswith(_NESTED)
    return False
