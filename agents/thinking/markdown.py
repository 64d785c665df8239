"""Writes a session as Markdown, in which nothing that was thought can pass for markup."""

from collections.abc import Sequence

from retold.agents.markdown_text import fenced, inline
from retold.schemas.work.thoughts import Thought, ThoughtChain


def _heading(thought: Thought) -> str:
    notes = [
        thought.type != "reasoning" and thought.type,
        thought.direction == "backward" and "backward",
        thought.branch_id and f"branch {inline(thought.branch_id)}, from {thought.branch_from}",
        thought.revises and f"revises {thought.revises}",
    ]
    said = "; ".join(str(each) for each in notes if each)
    return f"## Thought {thought.number} of {thought.total}" + (f" ({said})" if said else "")


def session_text(chain: ThoughtChain, thoughts: Sequence[Thought]) -> str:
    facts = {
        "Session": chain.id,
        "Project": chain.project,
        "Task": chain.task,
        "Aspect": chain.aspect,
        "Tags": ", ".join(chain.tags),
        "Status": chain.status,
        "Started": f"{chain.created_at:%Y-%m-%d %H:%M %Z}",
    }
    parts = [f"# {inline(chain.title)}", "\n".join(f"- {name}: {inline(each)}" for name, each in facts.items() if each)]
    parts += [fenced("text", chain.description)] if chain.description else []
    for each in thoughts:
        parts += [
            _heading(each),
            fenced("text", each.content),
            *(["Critique:", fenced("text", each.critique)] if each.critique else []),
        ]
    return "\n\n".join(parts) + "\n"
