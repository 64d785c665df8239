"""For LangGraph, with a state that has `messages`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AnyMessage, SystemMessage, convert_to_openai_messages
from langchain_core.runnables import RunnableConfig

from retold.client.memory import Retold
from retold.integrations.queries import latest_words
from retold.schemas.errors import InvalidInput


@dataclass(frozen=True)
class RetoldMemory:
    """The user is the `user_id` among a run's `configurable` values."""

    memory: Retold
    max_tokens: int = 1000

    def prompt(self, state: Mapping[str, Any], config: RunnableConfig) -> list[AnyMessage]:
        """The messages, after the user's context."""
        query = latest_words(convert_to_openai_messages(state["messages"]))
        known = self.memory.context(user_id=_user_id(config), query=query, max_tokens=self.max_tokens).text
        return [*[SystemMessage(known)] * bool(known), *state["messages"]]

    def log(self, state: Mapping[str, Any], config: RunnableConfig) -> None:
        """A node for the end of a turn."""
        self.memory.add(convert_to_openai_messages(state["messages"]), user_id=_user_id(config))


def _user_id(config: RunnableConfig) -> str:
    if (user_id := config.get("configurable", {}).get("user_id")) is None:
        raise InvalidInput('the run names no user; pass config={"configurable": {"user_id": …}}')
    return str(user_id)
