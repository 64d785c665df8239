"""What the model reads of a tool's result, and what is kept."""

import pytest

from retold.adapters.tool_servers.results import read_result
from retold.agents.chat.bibliography import BIBLIOGRAPHY


def text(words, **marks):
    return {"type": "text", "text": words, **marks}


RESOURCE = {"type": "resource", "resource": {"uri": "x://refs", "mimeType": BIBLIOGRAPHY, "text": '[{"title": "A"}]'}}


@pytest.mark.parametrize(
    ("result", "seen", "kept"),
    [
        ({"content": [text("a"), text("b", _meta={"forModel": False})]}, "a", [("text/plain", "b")]),
        ({"content": [text("a", annotations={"audience": ["user", "assistant"]}), text("b")]}, "a\n\nb", []),
        ({"content": [text("a")], "structuredContent": {"result": "a"}}, "a", []),
        ({"content": [], "structuredContent": {"n": 1}}, '{"n":1}', [("application/json", {"n": 1})]),
        ({"content": [text("a", forModel=True), RESOURCE]}, "a", [(BIBLIOGRAPHY, [{"title": "A"}])]),
        ({"content": [text("a")], "artifacts": [{"type": "text/csv", "content": "1,2"}]}, "a", [("text/csv", "1,2")]),
        (
            {"content": [{"type": "resource_link", "uri": "x:y", "name": "N"}]},
            "[a link: N x:y]",
            [("text/uri-list", "x:y")],
        ),
        ({"content": []}, "(no content)", []),
    ],
)
def test_a_result_is_split_between_the_model_and_the_artifacts(result, seen, kept):
    returned = read_result("tool", result)

    assert (returned.text, [(item.media_type, item.content) for item in returned.attachments]) == (seen, kept)
