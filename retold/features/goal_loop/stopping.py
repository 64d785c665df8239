"""Runs agents in this process, and stops them when the system closes."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from threading import Event, Lock
from weakref import WeakKeyDictionary

from retold.features.chat.tool_servers import servers_of
from retold.features.goal_loop.loop import GoalLoop
from retold.features.goal_loop.runs import AgentWriter, RunOptions, acquire_run, lock_run, start_run
from retold.features.operation import Call
from retold.projections.work.locks import leased
from retold.streams.runtime.commands import execute
from retold.system import System

_RUNNING = WeakKeyDictionary[System, set[Event]]()
_keeping = Lock()


def create_agent(call: Call, goal: str, options: RunOptions) -> str:
    """Gives the new agent's workflow. If a setting is wrong, nothing is stored."""
    system = call.system
    with closing(system.caller("AGENT", provider=options.provider).model) as model:
        provider = model.provider
    servers_of(system).check(options.blocked_servers or ())
    return execute(system.store, call.space, lambda unit: start_run(unit, goal, provider, options)).workflow_id


def run_here(call: Call, workflow_id: str, options: RunOptions, stop: Event) -> None:
    system, space = call.system, call.space
    if not system.settings.providers:
        system.caller("AGENT")  # it names the setting
    servers_of(system).check(options.blocked_servers or ())
    with leased(system.database, space, workflow_id):
        known = execute(system.store, space, lambda unit: lock_run(unit, workflow_id)).amended(**vars(options))
        caller = system.caller("AGENT", max(known.max_cost - known.cost, 0), known.provider)
        with closing(caller.model):
            run = execute(system.store, space, lambda unit: acquire_run(unit, workflow_id, options))
            GoalLoop(call, stop, caller, AgentWriter(system.store, space, run, caller.budget)).run()


@contextmanager
def stopping_with(system: System) -> Iterator[Event]:
    """Gives an event that `stop_agents`, or the system's end, sets."""
    servers_of(system)  # they are then closed after the stop is asked for, not before
    stop = Event()
    with _keeping:
        if system not in _RUNNING:
            system.exits.callback(stop_agents, system)
        (running := _RUNNING.setdefault(system, set())).add(stop)
    try:
        yield stop
    finally:
        with _keeping:
            running.remove(stop)


def stop_agents(system: System) -> None:
    with _keeping:
        for stop in _RUNNING.get(system, ()):
            stop.set()
