"""Keeps the links to MCP servers on a thread of their own, for callers that block."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial

import anyio
from anyio.abc import TaskGroup, TaskStatus
from anyio.from_thread import start_blocking_portal
from mcp import types

from retold.adapters.tool_servers.link import Down, Link
from retold.adapters.tool_servers.listing import Entry
from retold.agents.chat.tools import Arguments, Offer, Returned
from retold.agents.models.interface import Tool


async def _hold_tasks(*, task_status: TaskStatus[TaskGroup]) -> None:
    async with anyio.create_task_group() as tasks:
        task_status.started(tasks)
        await anyio.sleep_forever()


class Pool:
    def __init__(self, entries: Mapping[str, Entry], call_timeout: float, start_timeout: float) -> None:
        self._stack = ExitStack()
        self._portal = portal = self._stack.enter_context(start_blocking_portal(name="tool servers"))
        self._stack.callback(portal.call, portal.stop, True)  # ends the servers, and gives up calls under way
        _, tasks = portal.start_task(_hold_tasks)
        self._links = {
            name: portal.call(Link, name, entry, tasks, call_timeout, start_timeout) for name, entry in entries.items()
        }

    def offers(self, names: Sequence[str]) -> tuple[list[Offer], dict[str, str]]:
        """The tools of these servers, which start side by side; and why some have none."""
        offers, down = list[Offer](), dict[str, str]()
        for name, listing in [(name, self._portal.start_task_soon(self._links[name].tools)) for name in names]:
            try:
                for each in listing.result():
                    tool = Tool(each.name, each.description or each.title or "", each.input_schema)
                    offers.append(Offer(name, tool, partial(self._call, name, each)))
            except Down as why:
                down[name] = str(why)
        return offers, down

    def _call(self, server: str, tool: types.Tool, arguments: Arguments) -> Returned:
        return self._portal.call(self._links[server].call, tool, arguments)

    def close(self) -> None:
        self._stack.close()
