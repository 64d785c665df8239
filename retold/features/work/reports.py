"""Reports and diagrams."""

from typing import Annotated, Literal

from pydantic import Field

from retold.features.arguments import Key
from retold.features.operation import Call, Part
from retold.features.work.commands import reading
from retold.features.work.rendering import diagrams, document, styles
from retold.features.work.searching import link_waiting
from retold.projections.work import details, network
from retold.schemas.errors import InvalidInput
from retold.schemas.work.details import Report
from retold.schemas.work.workflows import Workflow

REPORTS = Part("Reports")
Format = Literal["markdown", "html", "json", "mermaid"]

_MEDIA_TYPES = {
    "markdown": "text/markdown",
    "html": "text/html",
    "json": "application/json",
    "mermaid": "text/vnd.mermaid",
}
_LINKED_FIRST = 50


def _report(format: Format, content: str) -> Report:
    return Report(format=format, media_type=_MEDIA_TYPES[format], content=content)


@REPORTS.route("GET /reports/workflows/{workflow_id}", example={"workflow_id": "…", "style": "concise"})
def get_workflow_report(
    call: Call, workflow_id: Key, *, format: Format = "markdown", style: styles.Style = "professional"
) -> Report:
    """A workflow as Markdown, HTML, JSON or a Mermaid diagram, in one of four styles. It needs no language model."""
    with reading(call) as reader:
        whole = details.of_workflow(reader, workflow_id, None)
    match format:
        case "markdown":
            content = document.markdown(styles.blocks(whole, style))
        case "html":
            content = document.html(whole.workflow.title, styles.blocks(whole, style))
        case "json":
            content = whole.model_dump_json(
                indent=1, include={"workflow", "goals", "counts"} if style == "concise" else None
            )
        case "mermaid":
            content = diagrams.of_workflow(
                whole, brief=style == "concise", thoughts=style in ("narrative", "technical")
            )
    return _report(format, content)


@REPORTS.route("GET /reports/thought-chains/{chain_id}", example={"chain_id": "…"})
def get_thought_chain_diagram(call: Call, chain_id: Key) -> Report:
    """A thought chain as a Mermaid diagram, with its branches and revisions."""
    with reading(call) as reader:
        return _report("mermaid", diagrams.of_chain(details.of_chain(reader, chain_id).thoughts))


@REPORTS.route("GET /reports/memory-network", example={"memory_id": "…", "depth": 2})
def get_memory_network(
    call: Call,
    *,
    memory_id: Key | None = None,
    depth: Annotated[int, Field(ge=0, le=20, description="How many links away from `memory_id`")] = 2,
    workflow_id: Key | None = None,
    format: Literal["mermaid", "json"] = "mermaid",
    limit: Annotated[int, Field(ge=1, le=500, description="The most memories to show")] = 200,
) -> Report:
    """The memories and their links as a Mermaid diagram: all, a workflow's, or those around one memory."""
    if memory_id and workflow_id:
        raise InvalidInput("give a memory_id or a workflow_id, not both")
    link_waiting(call.system, call.space, _LINKED_FIRST, memory_id)
    with reading(call) as reader:
        if workflow_id:
            reader.get(Workflow, workflow_id)
        found = (
            network.around(reader, memory_id, depth, limit) if memory_id else network.whole(reader, workflow_id, limit)
        )
    return _report(
        format, found.model_dump_json(indent=1) if format == "json" else diagrams.of_network(found, memory_id)
    )
