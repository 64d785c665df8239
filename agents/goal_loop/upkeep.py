"""Decides when an agent's memory is due for upkeep."""

from retold.schemas.work.agent_runs import AgentRun

ERRORS, EPISODES = 3, 20


def why_due(run: AgentRun, episodes: int, every: int) -> str | None:
    """`episodes` are the episodic memories made since the last upkeep."""
    if run.errors_since_upkeep >= ERRORS:
        return "errors have piled up"
    if episodes >= EPISODES:
        return "episodic memories have piled up"
    return f"{every} turns have passed" if run.turns - run.upkeep_turn >= every else None
