"""An MCP server that searches a few papers. All of them are INVENTED, with their authors, journals and findings.

`python literature_server.py` speaks on stdio, as mcp-servers.json starts it. With a port, it serves HTTP on loopback.
"""

import re
import sys
from dataclasses import dataclass

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Annotations, CallToolResult, TextContent, ToolAnnotations


@dataclass(frozen=True)
class Paper:
    doi: str  # 10.5555 is the prefix for examples
    title: str
    authors: tuple[str, ...]
    year: int
    abstract: str

    def entry(self) -> dict[str, object]:
        cited = {"doi": self.doi, "title": self.title, "authors": self.authors, "year": self.year}
        return cited | {"journal": "Journal of Invented Results"}


PAPERS = (
    Paper(
        "10.5555/invented.1",
        "Afternoon naps and memory for word lists",
        ("O. Varnhagen", "T. Mbeki-Lund"),
        2019,
        "Among 84 students, 40 minutes of sleep raised recall the next day by 11%.",
    ),
    Paper(
        "10.5555/invented.2",
        "Evening caffeine shortens deep sleep",
        ("R. Castellane",),
        2021,
        "Coffee six hours before bed cut deep sleep by 19 minutes in 52 adults.",
    ),
    Paper(
        "10.5555/invented.3",
        "Caffeine after learning, sleep and memory",
        ("I. Dravik", "R. Castellane"),
        2023,
        "Caffeine after a lesson helped recall only in those whose sleep it did not disturb.",
    ),
    Paper(
        "10.5555/invented.4",
        "Spaced practice and memory in language learners",
        ("H. Okonedo-Pruitt",),
        2020,
        "Three short sessions beat one long one: 31% more words were kept after a month.",
    ),
    Paper(
        "10.5555/invented.5",
        "Morning light and the sleep of shift workers",
        ("S. Tervalainen", "O. Varnhagen"),
        2022,
        "Dark glasses on the way home gave 120 nurses 25 more minutes of sleep.",
    ),
    Paper(
        "10.5555/invented.6",
        "A daily walk and mood in winter",
        ("M. Quillfeldt",),
        2024,
        "Half an hour outdoors lifted mood scores in 200 adults, whatever the weather.",
    ),
)

server = MCPServer("literature", instructions="Searches a small corpus of invented papers. Never cite them as real.")
_READS = ToolAnnotations(read_only_hint=True)


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"\w{4,}", text.lower())}


def _result(papers: list[Paper]) -> CallToolResult:
    """The abstracts are for the model. The bibliography is structured, so that a client can keep it whole."""
    lines = [f"{paper.title} ({paper.year}, doi {paper.doi}): {paper.abstract}" for paper in papers]
    text = "\n".join(["These papers are invented:", *lines]) if papers else "No paper matches."
    return CallToolResult(
        content=[TextContent(type="text", text=text, annotations=Annotations(audience=["assistant"]))],
        structured_content={"bibliography": [paper.entry() for paper in papers]},
    )


@server.tool(annotations=_READS)
def search_papers(query: str, limit: int = 5) -> CallToolResult:
    """Search the titles and abstracts of invented papers on sleep, memory and habits."""
    scores = {paper: len(_words(query) & _words(f"{paper.title} {paper.abstract}")) for paper in PAPERS}
    return _result(sorted(filter(scores.get, PAPERS), key=lambda paper: -scores[paper])[: max(limit, 1)])


@server.tool(annotations=_READS)
def get_paper(doi: str) -> CallToolResult:
    """Get one invented paper by its DOI."""
    if not (found := [paper for paper in PAPERS if paper.doi == doi.strip().lower()]):
        raise ToolError(f"no paper has the DOI {doi}")
    return _result(found)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
