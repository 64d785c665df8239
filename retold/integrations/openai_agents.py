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
        query = latest_words([*_keep_first_input(), *given.input])
        known = await self.memory.context(user_id=self.user_id, query=query, max_tokens=self.max_tokens)
        return replace(given, instructions="\n\n".join(filter(None, (given.instructions, known.text))) or None)

    async def log(self, result: Any) -> Added:
        """Takes what `Runner.run` returned."""
        run = result.context_wrapper
        if (first := getattr(run, _FIRST_INPUT, run.turn_input)) == run.turn_input:
            history = result.to_input_list()
        else:
            history = first + [item.to_input_item() for item in result.new_items if item.type != "tool_approval_item"]
        return await self.memory.add([item for item in history if not _is_nested_history(item)], user_id=self.user_id)


def _keep_first_input() -> list[Any]:
    """Notes the run's input on its `RunContextWrapper`, as the SDK keeps no copy when a handoff rewrites it.

    The SDK does not pass that object to a filter, and nothing else ties a model call to its result.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        run, state, config = map(frame.f_locals.get, ("context_wrapper", "run_state", "run_config"))
        if run and state and config:
            if not state._current_turn:  # A new run, whose wrapper may have served an earlier one.
                vars(run)[_FIRST_INPUT] = vars(state).setdefault(_FIRST_INPUT, list(run.turn_input))
            elif not hasattr(run, _FIRST_INPUT):  # A saved run, which was logged before it was saved.
                vars(run)[_FIRST_INPUT] = [] if _passed_a_filter(state, config) else list(run.turn_input)
            return list(vars(run)[_FIRST_INPUT])
    return []


def _passed_a_filter(state: Any, config: Any) -> bool:
    """Whether a handoff may have put the program's own words in the place of the user's."""
    sources = [item.source_agent for item in state._session_items if item.type == "handoff_output_item"]
    filters = [getattr(handoff, "input_filter", None) for agent in sources for handoff in agent.handoffs]
    return bool(sources) and any([config.handoff_input_filter, config.handoff_history_mapper, *filters])


def _is_nested_history(item: Any) -> bool:
    """The SDK's copy of earlier turns, which comes back in the next run's input. A saved run has it as a block."""
    match item:
        case {"role": "assistant", "content": str(text) | [{"text": str(text)}]}:
            return text.startswith(_NESTED)
    return False
