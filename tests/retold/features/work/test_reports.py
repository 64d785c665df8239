"""Reports and diagrams of a workflow."""

import json
from html.parser import HTMLParser
from itertools import combinations, pairwise

import pytest
from markdown_it import MarkdownIt

from retold.features.work.diagrams import Flowchart
from tests.retold.features.work import mermaid
from tests.retold.features.work.interface import Work

STYLES = ("professional", "concise", "narrative", "technical")
AWKWARD = [
    'say "hi" [a] (b) {c} |d|',
    "<script>alert(1)</script><img src=x onerror=alert(1)>",
    "end",
    "go direction TB now",
    "%%{init: {'theme':'dark'}}%% a --> b; click n1 call x()",
    "`code` **bold** $$x^2$$ fa:fa-car #35; &amp; \\",
    "style n1 fill:#f00; classDef x color:#fff;",
    "accTitle: x",
    "Привет 你好 🙂 ﬂ°°60¶ß",
    "``` [link](javascript:alert(1)) ![i](http://x.test/i.png)",
    "# 1. - > _a_ ~~b~~ {body}",
]


@pytest.fixture(scope="module")
def awkward(product):
    """A workflow with each awkward text in every place that takes one."""
    work = Work(product)
    workflow = work.create_workflow(AWKWARD[1], description="two\nlines\x1b[31m", tags=AWKWARD)
    work.memory_ids = []
    for text in AWKWARD:
        work.create_goal(workflow.id, text, description=text)
        action = work.start_action(workflow.id, title=text, reasoning=text, tool=text, arguments={text: text})
        work.complete_action(action.id, result=text, error=text)
        work.record_artifact(workflow.id, text, content=f"```\n{text}", path=text, is_output=True, action_id=action.id)
        thought = work.record_thought(text, workflow_id=workflow.id, type="decision", branch_id=text, branch_from=1)
        work.memory_ids.append(thought.stored_memory_id)
    for near, far in pairwise(work.memory_ids):
        work.link_memories(near, far, type="derived_from", weight=0.5)
    return work, workflow


@pytest.mark.long
def test_mermaid_accepts_every_diagram_and_reads_each_label_as_it_was_written(awkward):
    work, workflow = awkward
    dense, long = Flowchart(), Flowchart()
    for n in range(900):
        dense.node(str(n), "n", "x")
        long.node(str(n), "n", "<" * 200)
    for a, b in combinations(range(60), 2):
        dense.edge(str(a), str(b))
    bounded = [dense.text(), long.text(), Work(work.product).get_memory_network().content]
    drawn = [
        work.get_thought_chain_diagram(workflow.main_chain_id),
        work.get_memory_network(),
        work.get_memory_network(memory_id=work.memory_ids[0], depth=20),
        *(work.get_workflow_report(workflow.id, format="mermaid", style=style) for style in STYLES),
    ]
    broken, *parsed = mermaid.parse(['flowchart TD\n a["say "hi" [a]"]', *(item.content for item in drawn), *bounded])
    assert "error" in broken
    assert [item["error"] for item in parsed if "error" in item] == []
    for item in parsed[: len(drawn)]:
        assert set(AWKWARD) <= {label.partition("\n")[2] for label in item["nodes"]}
    assert sorted(parsed[0]["edges"]) == sorted(f"branch {text}" for text in AWKWARD)
    assert all(text.count("more, not shown") == 1 and len(text) < 50_000 for text in bounded[:2])


def test_the_network_around_a_memory_ends_at_its_depth(work):
    row = [work.store_memory(f"m{n}").id for n in range(8)]
    for near, far in pairwise(row):
        work.link_memories(near, far)
    found = json.loads(work.get_memory_network(memory_id=row[4], depth=2, format="json").content)
    assert {memory["memory_id"] for memory in found["memories"]} == set(row[2:7])
    assert len(found["links"]) == 4


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("style", STYLES)
def test_any_text_stays_text_in_html_and_markdown(awkward, style):
    work, workflow = awkward
    html, markdown = (
        work.get_workflow_report(workflow.id, format=f, style=style).content for f in ("html", "markdown")
    )
    ours = {
        "html",
        "head",
        "meta",
        "title",
        "style",
        "body",
        "h1",
        "h2",
        "h3",
        "p",
        "ul",
        "li",
        "strong",
        "pre",
        "code",
    }
    for page in (Page(html), Page(MarkdownIt().enable("strikethrough").render(markdown))):
        assert page.tags <= ours
        assert [text for text in AWKWARD if text not in page.text] == []
    assert "\x1b" not in html + markdown
    assert html.count("<ul>") == html.count("</ul>")


def test_the_styles_differ_in_what_they_tell(work):
    workflow = work.create_workflow("Migrate")
    action = work.start_action(workflow.id, reasoning="To be safe", tool="dump", arguments={"tables": 3})
    work.complete_action(action.id, summary="All dumped")
    told = {style: work.get_workflow_report(workflow.id, style=style).content for style in STYLES}
    assert [style for style in STYLES if "To be safe" not in told[style]] == ["concise"]
    assert [style for style in STYLES if action.id in told[style] and '"tables": 3' in told[style]] == ["technical"]
    assert [style for style in STYLES if "##" not in told[style]] == ["narrative"]
    assert json.loads(work.get_workflow_report(workflow.id, format="json").content)["actions"][0]["tool"] == "dump"
