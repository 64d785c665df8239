"""For the OpenAI Agents SDK. It only fits the SDK's shapes, and imports nothing of it."""

from dataclasses import dataclass, replace
from typing import Any

from retold.client.memory import AsyncRetold
from retold.features.memory.assistant import Added
from retold.integrations.queries import latest_words


@dataclass(frozen=True)
class RetoldMemory:
    memory: AsyncRetold
    user_id: str
    max_tokens: int = 1000

    async def with_context(self, data: Any) -> Any:
        """A `call_model_input_filter` of `RunConfig`. It adds the context to each agent's instructions."""
        given = data.model_data
        query = latest_words(given.input)
        known = await self.memory.context(user_id=self.user_id, query=query, max_tokens=self.max_tokens)
        return replace(given, instructions="\n\n".join(filter(None, (given.instructions, known.text))) or None)

    async def log(self, result: Any) -> Added:
        """Takes what `Runner.run` returned."""
        return await self.memory.add(result.to_input_list(), user_id=self.user_id)
