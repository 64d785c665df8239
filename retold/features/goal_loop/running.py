"""Starts or resumes an agent in this process."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from threading import Event

from retold.agents.chat.tools import Offer
from retold.agents.goal_loop import runs
from retold.agents.goal_loop.calls import MAX_ATTACHED
from retold.agents.goal_loop.runs import Terms
from retold.features.chat.tool_servers import servers_of
from retold.features.goal_loop.lease import leased
from retold.features.goal_loop.ledger import Ledger
from retold.features.goal_loop.loop import GoalLoop, Means, Tuning
from retold.streams.stages.work.commands import execute
from retold.system import System


@dataclass(frozen=True)
class Runner:
    """Setting `stop` ends the run after the call that is under way."""

    system: System
    space: str
    own_tools: Sequence[Offer]
    stop: Event = field(default_factory=Event)
    tell: Callable[[str], None] = lambda line: None

    def create(self, goal: str, terms: Terms) -> str:
        """The new agent's workflow. If a setting is wrong, nothing is stored."""
        with closing(self.system.caller("AGENT", provider=terms.provider).model) as model:
            provider = model.provider
        Tuning.of(self.system.settings.values)
        servers_of(self.system).check(terms.blocked_servers or ())
        return execute(self.system.store, self.space, lambda unit: runs.start(unit, goal, provider, terms)).workflow_id

    def take_up(self, workflow_id: str, terms: Terms) -> None:
        system, space = self.system, self.space
        if not system.settings.providers:
            system.caller("AGENT")  # it names the setting
        tuning, servers = Tuning.of(system.settings.values), servers_of(system)
        servers.check(terms.blocked_servers or ())
        with leased(system.database, space, workflow_id):
            known = execute(system.store, space, lambda unit: runs.held(unit, workflow_id)).amended(**vars(terms))
            caller = system.caller("AGENT", max(known.max_cost - known.cost, 0), known.provider)
            with closing(caller.model):
                run = execute(system.store, space, lambda unit: runs.take_up(unit, workflow_id, terms))
                means = Means(
                    caller=caller,
                    toolkit=lambda: servers.toolkit(self.own_tools, run.blocked_servers, MAX_ATTACHED),
                    stop=self.stop,
                    tell=self.tell,
                )
                GoalLoop(system, Ledger(system.store, space, run, caller.budget), means, tuning).run()
